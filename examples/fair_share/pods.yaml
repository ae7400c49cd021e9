apiVersion: v1
kind: Pod
metadata: {name: train, namespace: lab}
spec:
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: owl, namespace: shop, labels: {example.com/queue: night}}
spec:
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}]
