apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crd
  - operator.yaml
# An overlay's namespace reaches neither a flag nor an expression, so these two do not name one.
patches:
  - target: {kind: Deployment, name: downrank}
    patch: |-
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --policy-configmap=downrank-system/downrank}
      - {op: replace, path: /spec/template/spec/containers/0/args/1, value: --policy-configmap=$(POD_NAMESPACE)/downrank}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - target: {kind: ValidatingAdmissionPolicy, name: downrank-confine-operator}
    patch: |-
      - op: replace
        path: /spec/matchConditions/0/expression
        value: request.userInfo.username.matches("^system:serviceaccount:[^:]+:downrank$")
