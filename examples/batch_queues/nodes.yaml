apiVersion: v1
kind: Node
metadata:
  name: research-1
  labels: {example.com/pool: research}
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: research-2
  labels: {example.com/pool: research}
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: research-3
  labels: {example.com/pool: research}
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: product-1
  labels: {example.com/pool: product}
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
