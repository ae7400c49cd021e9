apiVersion: v1
kind: Node
metadata:
  name: a-1
  labels: {topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: a-2
  labels: {topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b-1
  labels: {topology.kubernetes.io/zone: b}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: c-1
  labels: {topology.kubernetes.io/zone: c}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
