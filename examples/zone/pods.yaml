---
apiVersion: v1
kind: Pod
metadata:
  name: in-b
  annotations:
    example.com/zone: b
spec:
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: in-c
  annotations:
    example.com/zone: c
spec:
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: anywhere
spec:
  containers:
    - name: app
      image: nginx:1.27
