apiVersion: v2
name: downrank
description: Decides which pods go when a workload scales down
type: application
version: 0.0.0-dev
appVersion: v0.0.0-dev
kubeVersion: ">=1.30.0-0"
home: https://github.com/downrank/downrank
keywords: [scale-down, pod-deletion-cost, topology-spread, autoscaling]
