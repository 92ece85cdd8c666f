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
      # What the workload declares comes before the spread that is only assumed.
      - {name: TopologySpread, tier: 5, weight: 2, args: {defaultKeys: []}}
      - {name: InterPodAffinity, tier: 5, weight: 2}
      - {name: NodeAffinity, tier: 5, weight: 2}
      - {name: TopologySpread, tier: 6}
