apiVersion: v1
kind: Node
metadata:
  name: idle
status:
  allocatable: {cpu: 32, memory: 128Gi, example.com/gpu-milli: 2000, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: shared
status:
  allocatable: {cpu: 32, memory: 128Gi, example.com/gpu-milli: 2000, pods: 110}
