apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: compiler
spec:
  containers:
    - name: app
      image: golang:1.25
      resources:
        requests: {cpu: 4, memory: 8Gi}
