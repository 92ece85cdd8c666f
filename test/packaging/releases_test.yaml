# The spec puts the rules of the release in the namespace "shop" beside this file.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: another release's leader does not hide that none of this one's replicas leads
    interval: 1m
    input_series:
      - {series: 'downrank_policy_valid{job="downrank-metrics",namespace="search",instance="1"}', values: 1x20}
      - {series: 'leader_election_master_status{job="downrank-metrics",namespace="search",instance="1"}', values: 1x20}
      - {series: 'downrank_policy_valid{job="downrank-metrics",namespace="shop",instance="2"}', values: 1x20}
      - {series: 'leader_election_master_status{job="downrank-metrics",namespace="shop",instance="2"}', values: 0x20}
    promql_expr_test: &onlyShop
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DownrankNoLeader",namespace="shop"}', value: 1}]
  - name: nor that it has no replica at all
    interval: 1m
    input_series:
      - {series: 'downrank_policy_valid{job="downrank-metrics",namespace="search",instance="1"}', values: 1x20}
      - {series: 'leader_election_master_status{job="downrank-metrics",namespace="search",instance="1"}', values: 1x20}
    promql_expr_test: *onlyShop
