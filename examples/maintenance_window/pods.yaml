---
apiVersion: v1
kind: Pod
metadata:
  name: before-tokyo
  creationTimestamp: "2026-05-28T23:00:00Z"
spec:
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: before-berlin
  creationTimestamp: "2026-06-08T12:00:00Z"
spec:
  containers:
    - name: app
      image: nginx:1.27
