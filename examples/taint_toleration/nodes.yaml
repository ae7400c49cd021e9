apiVersion: v1
kind: Node
metadata:
  name: gpu
spec:
  taints:
    - {key: example.com/gpu, value: a100, effect: NoSchedule}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: draining
spec:
  taints:
    - {key: example.com/maintenance, effect: NoExecute}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: old-spot
spec:
  taints:
    - {key: example.com/spot, effect: PreferNoSchedule}
    - {key: example.com/old-kernel, effect: PreferNoSchedule}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
spec:
  taints:
    - {key: example.com/spot, effect: PreferNoSchedule}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: general
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
