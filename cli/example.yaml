# A small cluster for trying plan and explain: three zones of two nodes, one of them cordoned.
---
apiVersion: v1
kind: Node
metadata:
  name: node-a1
  labels: {kubernetes.io/hostname: node-a1, topology.kubernetes.io/zone: zone-a}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a2
  labels: {kubernetes.io/hostname: node-a2, topology.kubernetes.io/zone: zone-a}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b1
  labels: {kubernetes.io/hostname: node-b1, topology.kubernetes.io/zone: zone-b}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b2
  labels: {kubernetes.io/hostname: node-b2, topology.kubernetes.io/zone: zone-b}
spec:
  unschedulable: true
  taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c1
  labels: {kubernetes.io/hostname: node-c1, topology.kubernetes.io/zone: zone-c}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata:
  name: node-c2
  labels: {kubernetes.io/hostname: node-c2, topology.kubernetes.io/zone: zone-c}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-x2k4p
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-a1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-m8q7w
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-a1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-c5n9r
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-a1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-t6v2b
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-b1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-h4j8d
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-b2
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-z9f5s
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-b2
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-b7w3n
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-c1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-k2r6m
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-c1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d4b9-q8d4x
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: web, pod-template-hash: 7d4b9}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: node-c2
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-5f6c8-f7g2k
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: worker, pod-template-hash: 5f6c8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-5f6c8, controller: true}]
spec:
  nodeName: node-a2
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-5f6c8-p4s8v
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: worker, pod-template-hash: 5f6c8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-5f6c8, controller: true}]
spec:
  nodeName: node-b1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: worker-5f6c8-w9c5h
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: worker, pod-template-hash: 5f6c8}
  annotations: {downrank.dev/hint: "1"}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: worker-5f6c8, controller: true}]
spec:
  nodeName: node-c2
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: node-a1
  containers: [{name: main, resources: {requests: {cpu: "1"}}}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-05T09:00:10Z"}]
