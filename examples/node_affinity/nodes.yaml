apiVersion: v1
kind: Node
metadata:
  name: a-hdd
  labels: {topology.kubernetes.io/zone: a, example.com/disk: hdd, example.com/generation: "3"}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: a-ssd
  labels: {topology.kubernetes.io/zone: a, example.com/disk: ssd, example.com/generation: "4"}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b-ssd
  labels: {topology.kubernetes.io/zone: b, example.com/disk: ssd, example.com/generation: "6"}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: c-ssd
  labels: {topology.kubernetes.io/zone: c, example.com/disk: ssd, example.com/generation: "6"}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
