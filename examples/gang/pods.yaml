apiVersion: v1
kind: Pod
metadata:
  name: train-0
  labels: {example.com/gang: train, example.com/gang-size: "3"}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        requests: {cpu: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-1
  labels: {example.com/gang: train, example.com/gang-size: "3"}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        requests: {cpu: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: train-2
  labels: {example.com/gang: train, example.com/gang-size: "3"}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        requests: {cpu: 4}
---
# With --fit, there is room for only one of these two, so neither is bound.
apiVersion: v1
kind: Pod
metadata:
  name: tune-0
  labels: {example.com/gang: tune, example.com/gang-size: "2"}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        requests: {cpu: 4}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-1
  labels: {example.com/gang: tune, example.com/gang-size: "2"}
spec:
  containers:
    - name: app
      image: trainer:2
      resources:
        requests: {cpu: 4}
