---
apiVersion: v1
kind: Node
metadata:
  name: cold
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: warm
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  images:
    - names: ["trainer:2"]
      sizeBytes: 1800000000
---
apiVersion: v1
kind: Node
metadata:
  name: warmer
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  images:
    - names: ["trainer:2"]
      sizeBytes: 1800000000
    - names: ["exporter:latest"]
      sizeBytes: 600000000
