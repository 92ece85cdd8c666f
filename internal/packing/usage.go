package packing

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/downrank/downrank/rankers"
)

// usage is what some pods ask of a node.
type usage struct {
	pods int
	// requests are in the order of the node's resources.
	requests []float64
}

// capacity is a node's allocatable resources, extended ones included.
type capacity struct {
	names   []corev1.ResourceName
	amounts []float64
}

// capacityOf leaves out what the node has none of.
func capacityOf(node *rankers.Node) (c capacity) {
	for name, amount := range node.Allocatable {
		if name != corev1.ResourcePods && amount.Sign() > 0 {
			c.names, c.amounts = append(c.names, name), append(c.amounts, amount.AsApproximateFloat64())
		}
	}
	return c
}

// add counts a pod.
func (c capacity) add(to *usage, pod *rankers.Shape) {
	to.pods++
	if pod.Containers == nil {
		return
	}
	if to.requests == nil {
		to.requests = make([]float64, len(c.names))
	}
	for i, name := range c.names {
		if request, asks := pod.Containers.Requests[name]; asks {
			to.requests[i] += request.AsApproximateFloat64()
		}
	}
}

// share is the largest part of any one resource that is asked for.
func (c capacity) share(u usage) float64 {
	share := float64(u.pods) / parts
	for i, request := range u.requests {
		share = max(share, request/c.amounts[i])
	}
	return share
}

// freeGPUs is 0 unless some are asked for.
func (c capacity) freeGPUs(u usage) uint8 {
	free := 0.0
	for i, request := range u.requests {
		if name := string(c.names[i]); request > 0 && (strings.HasSuffix(name, "/gpu") || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe") {
			free += max(0, c.amounts[i]-request)
		}
	}
	return uint8(min(free, mostStep))
}
