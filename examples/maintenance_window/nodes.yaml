---
apiVersion: v1
kind: Node
metadata:
  name: tokyo-1
  labels:
    example.com/maintenance-window: tokyo-weekly
---
apiVersion: v1
kind: Node
metadata:
  name: berlin-1
  labels:
    example.com/maintenance-window: berlin-monthly
