# Spot capacity is given up first, as far as the hard constraints allow.
apiVersion: downrank.dev/v1alpha1
kind: RankingPolicy
profiles:
  - name: spot-first
    rankers:
      - {name: PodHint, tier: 1}
      - {name: SpreadLimit, tier: 2}
      - {name: NodeDraining, tier: 3}
      - {name: NodeLabel, tier: 4, args: {spot: true}}
      - {name: TopologySpread, tier: 5}
