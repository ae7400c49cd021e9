apiVersion: v1
kind: Node
metadata:
  name: empty
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: quiet
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: busy
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
