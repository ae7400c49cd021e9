# Two racks of two nodes. Each team is guaranteed one rack's GPUs, and vision has borrowed a node.
apiVersion: v1
kind: Node
metadata: {name: r1-n1, labels: {topology.example.com/rack: r1}}
status:
  allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata: {name: r1-n2, labels: {topology.example.com/rack: r1}}
status:
  allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata: {name: r2-n1, labels: {topology.example.com/rack: r2}}
status:
  allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: v1
kind: Node
metadata: {name: r2-n2, labels: {topology.example.com/rack: r2}}
status:
  allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: gpus, namespace: speech}
spec: {min: {nvidia.com/gpu: 16}}
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: gpus, namespace: vision}
spec: {min: {nvidia.com/gpu: 16}}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-0, namespace: vision}
spec:
  nodeName: r1-n1
  containers: [{name: app, image: trainer:2, resources: {limits: {nvidia.com/gpu: 8}}}]
status: {startTime: "2025-01-01T08:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-1, namespace: vision}
spec:
  nodeName: r1-n2
  containers: [{name: app, image: trainer:2, resources: {limits: {nvidia.com/gpu: 8}}}]
status: {startTime: "2025-01-01T08:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-2, namespace: vision}
spec:
  nodeName: r2-n1
  containers: [{name: app, image: trainer:2, resources: {limits: {nvidia.com/gpu: 8}}}]
status: {startTime: "2025-01-01T08:00:00Z"}
