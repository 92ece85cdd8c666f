# Generated from ../pack-nodes.yaml by "make generate".
policy:
  # All workloads shrink off the same nodes, so that an autoscaler can remove them.
  apiVersion: downrank.dev/v1alpha1
  kind: RankingPolicy
  profiles:
    - name: pack-nodes
      rankers:
        - {name: PodHint, tier: 1}
        - {name: SpreadLimit, tier: 2}
        - {name: Restarts, tier: 3, args: {within: 30m}}
        - {name: NodeDraining, tier: 4}
        - {name: NodeConsolidation, tier: 5}
