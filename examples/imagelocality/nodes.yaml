---
apiVersion: v1
kind: Node
metadata:
  name: cold
---
apiVersion: v1
kind: Node
metadata:
  name: warm
status:
  images:
    - names: ["trainer:2"]
      sizeBytes: 1800000000
---
apiVersion: v1
kind: Node
metadata:
  name: warmer
status:
  images:
    - names: ["trainer:2"]
      sizeBytes: 1800000000
    - names: ["exporter:latest"]
      sizeBytes: 600000000
