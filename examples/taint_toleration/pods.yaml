# Try it with `kubesched run --no-fit`, or the built-in plugin that it copies refuses nodes first.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - {name: app, image: nginx}
---
apiVersion: v1
kind: Pod
metadata:
  name: batch
spec:
  tolerations:
    - {key: example.com/spot, operator: Exists}
  containers:
    - {name: app, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  tolerations:
    - {key: example.com/gpu, value: a100, effect: NoSchedule}
  containers:
    - {name: app, image: python}
