apiVersion: v1
kind: Pod
metadata:
  name: cache
spec:
  nodeName: quiet
  containers:
    - name: app
      image: redis
      resources:
        requests: {cpu: 1, memory: 4Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  nodeName: busy
  containers:
    - name: app
      image: postgres
      resources:
        requests: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
spec:
  containers:
    - name: app
      image: nginx
      resources:
        requests: {cpu: 3, memory: 4Gi}
---
# With --fit, the busy node has no room left for this one.
apiVersion: v1
kind: Pod
metadata:
  name: web-1
spec:
  containers:
    - name: app
      image: nginx
      resources:
        requests: {cpu: 3, memory: 4Gi}
