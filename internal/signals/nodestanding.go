package signals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/packing"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// pollsPerAutoscalerList makes it once a minute by default. An HPA's minimum seldom changes.
const pollsPerAutoscalerList = 12

// nodeStanding gives each removable node its packing.Standing. It lets changes settle first, since each
// can reorder every group that has a pod there.
type nodeStanding struct {
	settle time.Duration
	access Access
	polls  int
	// autoscalerFault is that of the last list.
	autoscalerFault error
	// nodes and kept are nil before the first poll.
	nodes map[string]settledStanding
	kept  sets.Set[string]
}

type settledStanding struct {
	packing.Standing
	// differsSince is when the real standing became another, or zero.
	differsSince time.Time
	// fillingUntil is when a node that was empty stops being followed at once.
	fillingUntil time.Time
}

func (n *nodeStanding) collect(ctx context.Context, _ []*rankers.Pod) (samples, error) {
	n.readAutoscalers(ctx)
	index, now := n.access.Index, n.access.Clock.Now()
	standings := packing.Judge(index.Nodes(), workloadsOf(n.access.rules(), index), n.kept, n.access.Now())
	found, next, kept := samples{}, map[string]settledStanding{}, sets.New[string]()
	for name, standing := range standings {
		if standing.Kept {
			kept.Insert(name)
		}
		settled := n.nodes[name]
		if empty(settled.Standing) && n.nodes != nil {
			settled.fillingUntil = now.Add(n.settle)
		}
		settled.follow(standing, now, n.settle)
		if next[name] = settled; !settled.Pinned {
			found[name] = settled.Signal()
		}
	}
	n.nodes, n.kept = next, kept
	return found, n.autoscalerFault
}

func (n *nodeStanding) readAutoscalers(ctx context.Context) {
	if n.access.LoadAutoscalers != nil && n.polls%pollsPerAutoscalerList == 0 {
		err := n.access.LoadAutoscalers(ctx)
		if apierrors.IsForbidden(err) {
			err = errors.New("it lacks the right to list horizontalpodautoscalers")
		}
		if n.autoscalerFault = nil; err != nil {
			n.autoscalerFault = fmt.Errorf("it goes on without knowing how far workloads can shrink, and so may empty fewer nodes: %w", err)
		}
	}
	n.polls++
}

func empty(s packing.Standing) bool { return !s.Kept && !s.Pinned && s.Fixed+s.Steady+s.Scaled == 0 }

func (s *settledStanding) follow(standing packing.Standing, now time.Time, settle time.Duration) {
	if s.differsSince.IsZero() {
		s.differsSince = now
	}
	// Three steps more than double or halve a share.
	leaps := func(from, to uint8) bool { return from > 0 && to > 0 && max(from, to)-min(from, to) > 2 }
	if standing == s.Standing || empty(s.Standing) || now.Before(s.fillingUntil) || now.Sub(s.differsSince) >= settle ||
		leaps(s.Fixed, standing.Fixed) || leaps(s.Steady, standing.Steady) || leaps(s.Scaled, standing.Scaled) {
		s.Standing, s.differsSince = standing, time.Time{}
	}
}

// workloadsOf returns all workloads, each with what scale-downs do to it under a policy.
func workloadsOf(rules *policy.Policy, index *snapshot.Index) (workloads []packing.Workload) {
	places := map[snapshot.GroupKey]int{}
	for _, key := range index.Groups() {
		group := index.Group(key)
		if len(group.Members) == 0 {
			continue
		}
		place, known := places[group.Workload]
		if !known {
			place, workloads = len(workloads), append(workloads, packing.Workload{})
			places[group.Workload] = place
		}
		workload := &workloads[place]
		workload.Pods = append(workload.Pods, group.Members...)
		switch profile, _ := planner.Choose(rules, group); {
		case profile == nil:
		case group.Autoscaler != nil && slices.ContainsFunc(profile.Signals, packs):
			workload.Fate, workload.Min = packing.Scaled, int(group.Autoscaler.Min)
		case len(workload.Pods) > 1:
			workload.Fate = max(workload.Fate, packing.Steady)
		}
	}
	return workloads
}

func packs(signal *policy.Signal) bool {
	_, is := signal.Source.(*packing.Source)
	return is
}
