# With `run --preempt --replicas`, this gang takes back a rack.
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain, namespace: speech}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # Without this rule, each evicted pod counts towards backoffLimit, and the Job soon fails.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {example.com/gang-size: "2"}
    spec:
      activeDeadlineSeconds: 86400
      restartPolicy: Never
      containers: [{name: app, image: trainer:2, resources: {limits: {nvidia.com/gpu: 8}}}]
