apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  annotations: {kubesched.io/arrival: 0s, kubesched.io/duration: 2h}
spec:
  parallelism: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata:
      annotations: {example.com/expected-seconds: "7200"}
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: research}
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pretrain
  annotations: {kubesched.io/arrival: 10m, kubesched.io/duration: 6h}
spec:
  parallelism: 3
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata:
      labels: {example.com/gang-size: "3"}
      annotations: {example.com/expected-seconds: "21600"}
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: research}
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: debug
  annotations: {kubesched.io/arrival: 20m, kubesched.io/duration: 5m}
spec:
  parallelism: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata:
      annotations: {example.com/expected-seconds: "300"}
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: research}
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 1}}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: embed
  annotations: {kubesched.io/arrival: 30m, kubesched.io/duration: 1h}
spec:
  parallelism: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata:
      annotations: {example.com/expected-seconds: "3600"}
    spec:
      restartPolicy: Never
      nodeSelector: {example.com/pool: product}
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 2}}}
