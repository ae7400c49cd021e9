apiVersion: v1
kind: Node
metadata:
  name: small
status:
  capacity: {cpu: 4, memory: 8Gi, pods: 110}
  images:
    - {names: ["nginx:1.27"], sizeBytes: 70000000}
---
apiVersion: v1
kind: Node
metadata:
  name: large-arm
  labels: {kubernetes.io/arch: arm64}
status:
  capacity: {cpu: 16, memory: 64Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu
status:
  capacity: {cpu: 32, memory: 128Gi, pods: 110, nvidia.com/gpu: 4}
