# Idle workers go first. Each answers GET /load with the number of jobs in hand.
apiVersion: downrank.dev/v1alpha1
kind: RankingPolicy
profiles:
  - name: workers
    match:
      podSelector:
        matchLabels: {role: worker}
    rankers:
      - {name: PodHint, tier: 1}
      - {name: HTTPProbe, tier: 2, args: {port: 8080, path: /load, interval: 10s}}
      - {name: NodeDraining, tier: 3}
      - {name: TopologySpread, tier: 4}
  - name: default
    rankers:
      - {name: PodHint, tier: 1}
      - {name: SpreadLimit, tier: 2}
      - {name: NodeDraining, tier: 3}
      - {name: TopologySpread, tier: 4}
