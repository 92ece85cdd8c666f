package signals

import (
	"context"
	"time"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/packing"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// nodeLoad is for custom rankers. It gives each removable node its load in steps, and lets small changes settle first, since
// each change can reorder every group that has a pod there.
type nodeLoad struct {
	settle time.Duration
	index  *snapshot.Index
	now    func() time.Time
	// nodes is nil before the first poll.
	nodes map[string]settledLoad
}

type settledLoad struct {
	step int
	// differsSince is when the real load left step, or zero.
	differsSince time.Time
	// fillingUntil is when a node that was empty stops being followed at once.
	fillingUntil time.Time
}

func (n *nodeLoad) collect(context.Context, []*rankers.Pod) (samples, error) {
	now, occupancies := n.now(), n.index.Occupancies()
	found, next := samples{}, map[string]settledLoad{}
	for _, node := range n.index.Nodes() {
		occupancy := occupancies[node.Name]
		load := n.nodes[node.Name]
		if load.step == 0 && n.nodes != nil {
			load.fillingUntil = now.Add(n.settle)
		}
		load.follow(v1alpha1.NodeLoadStep(occupancy.Pods), now, n.settle)
		next[node.Name] = load
		if !occupancy.Pinned && packing.Removable(node) {
			found[node.Name] = float64(load.step)
		}
	}
	n.nodes = next
	return found, nil
}

func (l *settledLoad) follow(step int, now time.Time, settle time.Duration) {
	if l.differsSince.IsZero() {
		l.differsSince = now
	}
	leap := step > 2*l.step || 2*step < l.step
	if step == l.step || leap || now.Before(l.fillingUntil) || now.Sub(l.differsSince) >= settle {
		l.step, l.differsSince = step, time.Time{}
	}
}
