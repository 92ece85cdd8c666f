# The rights of the last release.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: downrank
  labels:
    app.kubernetes.io/instance: downrank
    app.kubernetes.io/name: downrank
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, deployments], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [downrank.dev], resources: [podgroupcosts], verbs: [list, watch, create, delete]}
  - {apiGroups: [downrank.dev], resources: [podgroupcosts/status], verbs: [update]}
