apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [{plugins: {multiPoint: {enabled: [{name: everything}]}}}]
---
kind: NodeList
items: [{metadata: {name: a}}, {metadata: {name: b}}, {metadata: {name: c}}]
---
kind: PodList
items: [{metadata: {name: misfit}}, {metadata: {name: web}}]
