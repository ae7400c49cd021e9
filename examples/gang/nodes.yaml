apiVersion: v1
kind: Node
metadata:
  name: a
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
