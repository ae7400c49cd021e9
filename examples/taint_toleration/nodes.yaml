apiVersion: v1
kind: Node
metadata:
  name: gpu
spec:
  taints:
    - {key: example.com/gpu, value: a100, effect: NoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: draining
spec:
  taints:
    - {key: example.com/maintenance, effect: NoExecute}
---
apiVersion: v1
kind: Node
metadata:
  name: old-spot
spec:
  taints:
    - {key: example.com/spot, effect: PreferNoSchedule}
    - {key: example.com/old-kernel, effect: PreferNoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
spec:
  taints:
    - {key: example.com/spot, effect: PreferNoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: general
