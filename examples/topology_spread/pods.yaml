# Try it with `kubesched run --no-fit`, or the built-in plugin that it copies refuses nodes first.
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  labels: {app: web}
spec:
  nodeName: a-1
  containers:
    - {name: app, image: nginx}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web}
spec:
  nodeName: a-2
  containers:
    - {name: app, image: nginx}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  labels: {app: web}
spec:
  nodeName: b-1
  containers:
    - {name: app, image: nginx}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-3
  labels: {app: web}
spec:
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector: {matchLabels: {app: web}}
  containers:
    - {name: app, image: nginx}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-4
  labels: {app: web}
spec:
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {app: web}}
  containers:
    - {name: app, image: nginx}
