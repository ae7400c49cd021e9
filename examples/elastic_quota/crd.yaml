# Apply this unless the cluster already has the ElasticQuota of kubernetes-sigs/scheduler-plugins.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: elasticquotas.scheduling.x-k8s.io
spec:
  group: scheduling.x-k8s.io
  scope: Namespaced
  names: {kind: ElasticQuota, plural: elasticquotas}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                min: &amounts
                  type: object
                  additionalProperties:
                    x-kubernetes-int-or-string: true
                    pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?$'
                max: *amounts
