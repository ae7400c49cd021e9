---
apiVersion: v1
kind: Node
metadata:
  name: node-1
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
