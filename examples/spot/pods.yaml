apiVersion: v1
kind: Pod
metadata:
  name: database-0
  ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: database
      uid: 00000000-0000-0000-0000-000000000001
      controller: true
spec:
  containers:
    - {name: app, image: postgres}
---
apiVersion: v1
kind: Pod
metadata:
  name: dns
spec:
  priorityClassName: system-cluster-critical
  containers:
    - {name: app, image: coredns}
---
apiVersion: v1
kind: Pod
metadata:
  name: report-x7k2p
  ownerReferences:
    - apiVersion: batch/v1
      kind: Job
      name: report
      uid: 00000000-0000-0000-0000-000000000002
      controller: true
spec:
  containers:
    - {name: app, image: python}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - {name: app, image: nginx}
