---
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  containers:
    - name: app
      image: trainer:2
    - name: metrics
      image: exporter
---
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      image: nginx:1.27
