# Generated from ../weighted.yaml by "make generate".
policy:
  # Restarts, taints, age and skew, traded against each other in one tier.
  apiVersion: downrank.dev/v1alpha1
  kind: RankingPolicy
  profiles:
    - name: weighted
      rankers:
        - {name: Restarts, weight: 4, args: {within: 30m}}
        - {name: TaintToleration, weight: 3}
        - {name: TopologySpread, weight: 2}
        # Pods older than an hour all count as equally old.
        - {name: PodAge, weight: 1, threshold: 3600}
