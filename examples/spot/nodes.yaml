apiVersion: v1
kind: Node
metadata:
  name: spot-a
  labels: {karpenter.sh/capacity-type: spot}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: on-demand
  labels: {karpenter.sh/capacity-type: on-demand}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-b
  labels: {cloud.google.com/gke-spot: "true"}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
