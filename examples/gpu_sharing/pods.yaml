apiVersion: v1
kind: Pod
metadata:
  name: notebook
  annotations: {example.com/gpu-index: "0"}
spec:
  nodeName: shared
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {example.com/gpu-milli: 500}
---
apiVersion: v1
kind: Pod
metadata:
  name: embedder
  annotations: {example.com/gpu-index: "1"}
spec:
  nodeName: shared
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {example.com/gpu-milli: 250}
---
# Beside the embedder, this leaves two halves. Beside the notebook, it would strand a quarter.
apiVersion: v1
kind: Pod
metadata:
  name: inference
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {example.com/gpu-milli: 250}
---
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {example.com/gpu-milli: 2000}
---
# A whole GPU's worth is free, but not on one GPU.
apiVersion: v1
kind: Pod
metadata:
  name: too-large
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        limits: {example.com/gpu-milli: 750}
