apiVersion: v1
kind: Node
metadata:
  name: cpu-only
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: a100
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB, nvidia.com/gpu.memory: "81920"}
status:
  capacity: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 4}
---
apiVersion: v1
kind: Node
metadata:
  name: l4
  labels: {nvidia.com/gpu.product: NVIDIA-L4, nvidia.com/gpu.memory: "23034"}
status:
  capacity: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 4}
---
apiVersion: v1
kind: Node
metadata:
  name: t4
  labels: {nvidia.com/gpu.product: Tesla-T4, nvidia.com/gpu.memory: "15360"}
status:
  capacity: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 4}
