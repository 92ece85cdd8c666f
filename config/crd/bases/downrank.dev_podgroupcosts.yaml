---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: podgroupcosts.downrank.dev
spec:
  group: downrank.dev
  names:
    kind: PodGroupCost
    listKind: PodGroupCostList
    plural: podgroupcosts
    shortNames:
    - pgc
    singular: podgroupcost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.owner
      name: Owner
      type: string
    - jsonPath: .status.profile
      name: Profile
      type: string
    - jsonPath: .status.podCount
      name: Pods
      type: integer
    - jsonPath: .status.pods[0].name
      name: Next victim
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PodGroupCost is the deletion order of the pods of one controller.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          status:
            description: PodGroupCostStatus is always written whole.
            properties:
              conditions:
                description: Conditions say whether the order is in force, and why
                  not.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fingerprint:
                description: Fingerprint identifies the pods that were ready when
                  the group was ranked.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of this object that
                  the status was written for.
                format: int64
                type: integer
              owner:
                description: Owner is the pods' controller, as Kind/name.
                type: string
              podCount:
                description: PodCount is the number of active pods in the group.
                format: int32
                type: integer
              pods:
                description: Pods is the deletion order, first victim first.
                items:
                  description: RankedPod is one place in a deletion order.
                  properties:
                    cost:
                      description: Cost is the pod's deletion cost; 0 when it has
                        none.
                      format: int32
                      type: integer
                    name:
                      description: Name is the pod's name.
                      type: string
                    node:
                      description: Node is empty for a pod that is not scheduled.
                      type: string
                    reason:
                      description: Reason says in short why the pod has this place.
                      type: string
                    uid:
                      description: UID tells the pod from a later one of the same
                        name.
                      type: string
                  required:
                  - cost
                  - name
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              policyConfigMap:
                description: PolicyConfigMap is where the operator reads its policy,
                  as namespace/name.
                type: string
              profile:
                description: Profile is the profile that ranked the group.
                type: string
              scaleDowns:
                description: ScaleDowns are the last ones, newest first.
                items:
                  description: ScaleDown is the record of one scale-down, or of all
                    the steps by which a rollout shrank the group.
                  properties:
                    from:
                      description: From is the number of active pods before.
                      format: int32
                      type: integer
                    rollout:
                      description: Rollout is true if a newer revision took the victims'
                        place.
                      type: boolean
                    time:
                      description: Time is when the first victim was deleted.
                      format: date-time
                      type: string
                    to:
                      description: To is the number of active pods after.
                      format: int32
                      type: integer
                    victimCount:
                      description: VictimCount includes the victims that are not listed.
                      format: int32
                      type: integer
                    victims:
                      description: Victims are the first ones, in the order of their
                        places.
                      items:
                        description: Victim is a pod that a scale-down deleted.
                        properties:
                          activity:
                            description: Activity is Busy or Idle. It is empty if
                              no hint or signal told.
                            type: string
                          guard:
                            description: |-
                              Guard is what the guard did: Admitted, Redirected, Held, HoldExpired, NoValue, WouldRefuse, FailedOpen
                              or Unchecked. It is empty if the profile has no guard.
                            type: string
                          name:
                            description: Name is the pod's name.
                            type: string
                          node:
                            description: Node is empty for a pod that was not scheduled.
                            type: string
                          orderState:
                            description: OrderState is why the order was not fully
                              in force, as the reason of the Ready condition. It is
                              empty if it was.
                            type: string
                          place:
                            description: Place is the pod's place in the deletion
                              order, from 1. It is 0 for a pod that had none yet.
                            format: int32
                            type: integer
                          predicted:
                            description: Predicted is true if the order named the
                              pod as a victim of a scale-down of this size.
                            type: boolean
                          ranker:
                            description: Ranker decided the place, or the guard's
                              choice. It is empty when none did.
                            type: string
                          reason:
                            description: Reason says in short why.
                            type: string
                          signals:
                            description: Signals are the pod's values when it was
                              deleted.
                            items:
                              description: SignalValue is one signal's value for a
                                pod.
                              properties:
                                ranker:
                                  description: Ranker is the name of the ranker that
                                    reads the signal.
                                  type: string
                                value:
                                  description: Value is a number, rounded to the ranker's
                                    steps. It is empty if the signal had none.
                                  type: string
                              required:
                              - ranker
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          time:
                            description: Time is when the pod was deleted.
                            format: date-time
                            type: string
                          zone:
                            description: Zone is that of the node.
                            type: string
                        required:
                        - name
                        - predicted
                        - time
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - from
                  - time
                  - to
                  - victimCount
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              signals:
                description: Signals says for how many pods each polled signal and
                  each expression has a value.
                items:
                  description: SignalCoverage says how much of a group one ranker
                    can see.
                  properties:
                    pods:
                      description: Pods is the number of ranked pods.
                      format: int32
                      type: integer
                    podsWithValue:
                      description: PodsWithValue is the number of ranked pods for
                        which it has a value.
                      format: int32
                      type: integer
                    ranker:
                      description: Ranker is the ranker's name.
                      type: string
                  required:
                  - pods
                  - podsWithValue
                  - ranker
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              truncated:
                description: Truncated is true when pods lists only the first victims,
                  to stay within the size limit.
                type: boolean
              workload:
                description: 'Workload is what a person manages, as Kind/name: the
                  Deployment, say, rather than its ReplicaSet.'
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
