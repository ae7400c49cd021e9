---
apiVersion: v1
kind: Node
metadata:
  name: tokyo-1
  labels:
    example.com/maintenance-window: tokyo-weekly
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: berlin-1
  labels:
    example.com/maintenance-window: berlin-monthly
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
