# With --preempt, the first pod takes back its team's half. The second would pass the maximum.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  containers: [{name: app, image: web:1, resources: {requests: {cpu: 4}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: report, namespace: shop}
spec:
  containers: [{name: app, image: report:1, resources: {requests: {cpu: 4}}}]
