# Each node has room for one pod of job.yaml. Rack a is too small for the gang.
apiVersion: v1
kind: Node
metadata:
  name: a0
  labels: {topology.example.com/rack: a}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {topology.example.com/rack: a}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b0
  labels: {topology.example.com/rack: b}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {topology.example.com/rack: b}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {topology.example.com/rack: b}
status:
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
