apiVersion: v1
kind: Pod
metadata: {name: first}
spec:
  activeDeadlineSeconds: 7200
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: big}
spec:
  activeDeadlineSeconds: 21600
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: short}
spec:
  activeDeadlineSeconds: 3600
  containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}]
