apiVersion: v1
kind: Node
metadata: {name: a}
status:
  allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 8, pods: 110}
