apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # Without this rule, each evicted pod counts towards backoffLimit, and the Job soon fails.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {example.com/gang: train, example.com/gang-size: "3"}
      annotations:
        example.com/gang-within: topology.example.com/rack
        example.com/gang-restart-seconds: "600"
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: trainer:2
          resources:
            requests: {cpu: 8}
