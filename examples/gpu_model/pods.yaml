apiVersion: v1
kind: Pod
metadata:
  name: inference
  annotations: {example.com/min-gpu-memory: 16Gi}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: training
  annotations: {example.com/min-gpu-memory: 40Gi}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: too-large
  annotations: {example.com/min-gpu-memory: 141Gi}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - {name: app, image: nginx}
