# Each team is guaranteed half of the node. Research has borrowed the other half.
apiVersion: v1
kind: Node
metadata: {name: a}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: quota, namespace: research}
spec: {min: {cpu: 4}, max: {cpu: 8}}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: quota, namespace: shop}
spec: {min: {cpu: 4}, max: {cpu: 6}}
---
apiVersion: v1
kind: Pod
metadata: {name: train-old, namespace: research}
spec:
  nodeName: a
  containers: [{name: app, image: trainer:2, resources: {requests: {cpu: 4}}}]
status: {startTime: "2026-01-01T08:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: train-new, namespace: research}
spec:
  nodeName: a
  containers: [{name: app, image: trainer:2, resources: {requests: {cpu: 4}}}]
status: {startTime: "2026-01-01T09:00:00Z"}
