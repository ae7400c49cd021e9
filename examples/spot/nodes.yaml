apiVersion: v1
kind: Node
metadata:
  name: spot-a
  labels: {karpenter.sh/capacity-type: spot}
---
apiVersion: v1
kind: Node
metadata:
  name: on-demand
  labels: {karpenter.sh/capacity-type: on-demand}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-b
  labels: {cloud.google.com/gke-spot: "true"}
