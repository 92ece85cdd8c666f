// Package packing judges which nodes scale-downs can empty. It is pure.
package packing

import (
	"math"
	"slices"

	"github.com/downrank/downrank/api/v1alpha1"
)

// Source is the signal of NodeConsolidation. It gives each pod the Standing of its node, and no value
// on a node that cannot be removed.
type Source struct{ v1alpha1.NodeLoadSource }

// OfNodes reports whether a source reads the whole cluster, and has one value for each node.
func OfNodes(source v1alpha1.SignalSource) bool {
	switch source.(type) {
	case *Source, *v1alpha1.NodeLoadSource:
		return true
	}
	return false
}

// Standing is what would be left on a node after the scale-downs. The fields count in this order, and
// the lowest node is emptied first. Shares are in steps; see Percent.
type Standing struct {
	// Current is false for a node that Karpenter is about to replace.
	Current bool
	// Blocked is true if a ranked pod that is likely to stay forbids the node's removal.
	Blocked bool
	// Fixed is the share of the pods that no scale-down removes.
	Fixed uint8
	// Kept is true for the nodes that were picked to hold the HPAs' minimums.
	Kept bool
	// FreeGPUs counts backwards. It is 0 unless a pod on the node asks for GPUs.
	FreeGPUs uint8
	// Steady is the share of the ranked workloads that have no HPA.
	Steady uint8
	// Scaled is the share of the rest. It is 0 if any of the others is there, as it changes all day and then decides little.
	Scaled uint8

	// OneGroup is true if a single group's scale-down can empty the node. It is no part of the order.
	OneGroup bool
	// Pinned is true if a pod that no scale-down removes forbids the node's removal. Such a node has no signal.
	Pinned bool
}

// mostStep is the largest value of each share, and of FreeGPUs.
const mostStep = 15

// Place is from 0 to below 1, and sorts as the standings do.
func (s Standing) Place() float64 { return float64(s.bits()>>1) / (1 << 19) }

func (s Standing) bits() uint32 {
	return bit(s.Current)<<19 | bit(s.Blocked)<<18 | uint32(s.Fixed)<<14 | bit(s.Kept)<<13 |
		uint32(mostStep-s.FreeGPUs)<<9 | uint32(s.Steady)<<5 | uint32(s.Scaled)<<1 | bit(s.OneGroup)
}

func bit(fact bool) uint32 {
	if fact {
		return 1
	}
	return 0
}

// Signal packs the standing into a signal's value.
func (s Standing) Signal() float64 { return float64(s.bits()) }

// StandingOf undoes Signal.
func StandingOf(signal float64) Standing {
	bits := uint32(signal)
	flag := func(at int) bool { return bits>>at&1 == 1 }
	step := func(at int) uint8 { return uint8(bits >> at & mostStep) }
	return Standing{flag(19), flag(18), step(14), flag(13), mostStep - step(9), step(5), step(1), flag(0), false}
}

// A node's share is counted in so many parts, and each pod takes at least one.
const parts = 128

// steps rise by at most a half, so that one, two and three like pods always differ.
var steps = []float64{0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, parts}

func stepOf(share float64) uint8 {
	// The allowance keeps a share that lies on a step from being rounded below it.
	above, _ := slices.BinarySearch(steps, share*parts+1e-6)
	return uint8(above - 1)
}

// Percent is the least share of a node that a step stands for.
func Percent(step uint8) int { return int(math.Round(steps[step] * 100 / parts)) }
