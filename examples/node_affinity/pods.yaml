# Try it with `kubesched run --no-fit`, or the built-in plugin that it copies refuses nodes first.
apiVersion: v1
kind: Pod
metadata:
  name: database
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 60
          preference:
            matchExpressions:
              - {key: example.com/disk, operator: In, values: [ssd]}
        - weight: 20
          preference:
            matchExpressions:
              - {key: example.com/generation, operator: Gt, values: ["5"]}
  containers:
    - {name: app, image: postgres}
---
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchFields:
              - {key: metadata.name, operator: In, values: [c-ssd]}
  containers:
    - {name: app, image: busybox}
---
apiVersion: v1
kind: Pod
metadata:
  name: archive
spec:
  nodeSelector: {example.com/disk: tape}
  containers:
    - {name: app, image: busybox}
