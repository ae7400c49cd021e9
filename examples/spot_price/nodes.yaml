apiVersion: v1
kind: Node
metadata:
  name: small-a
  labels: {topology.kubernetes.io/zone: north-a, node.kubernetes.io/instance-type: standard-4}
status:
  allocatable: {cpu: 4, memory: 16Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: large-a
  labels: {topology.kubernetes.io/zone: north-a, node.kubernetes.io/instance-type: standard-16}
status:
  allocatable: {cpu: 16, memory: 64Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: small-b
  labels: {topology.kubernetes.io/zone: north-b, node.kubernetes.io/instance-type: standard-4}
status:
  allocatable: {cpu: 4, memory: 16Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: large-b
  labels: {topology.kubernetes.io/zone: north-b, node.kubernetes.io/instance-type: standard-16}
status:
  allocatable: {cpu: 16, memory: 64Gi, pods: 110}
