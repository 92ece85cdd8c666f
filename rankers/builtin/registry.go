// Package builtin holds the rankers that ship with Downrank, one to a file.
package builtin

import "github.com/downrank/downrank/rankers"

// Registry returns a new registry of the built-in rankers. Add your own to it before starting the CLI.
func Registry() rankers.Registry {
	return rankers.Registry{
		"Expression":        rankers.WithArgs(newExpression),
		"HTTPProbe":         rankers.WithArgs(newHTTPProbe),
		"InterPodAffinity":  rankers.WithArgs(newInterPodAffinity),
		"LeaseHolder":       rankers.WithArgs(newLeaseHolder),
		"NodeAffinity":      rankers.NoArgs(nodeAffinity{}),
		"NodeConsolidation": rankers.WithArgs(newNodeConsolidation),
		"NodeDraining":      rankers.WithArgs(newNodeDraining),
		"NodeLabel":         rankers.WithArgs(newNodeLabel),
		"NodePools":         rankers.WithArgs(newNodePools),
		"PodAge":            rankers.WithArgs(newPodAge),
		"PodHint":           rankers.WithArgs(newPodHint),
		"Priority":          rankers.NoArgs(priority{}),
		"Prometheus":        rankers.WithArgs(newPrometheus),
		"ResourceUsage":     rankers.WithArgs(newResourceUsage),
		"Restarts":          rankers.WithArgs(newRestarts),
		"SpreadLimit":       rankers.NoArgs(spreadLimit{}),
		"TaintToleration":   rankers.NoArgs(taintToleration{}),
		"TopologySpread":    rankers.WithArgs(newTopologySpread),
	}
}
