package history

import (
	"maps"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/peers"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// draws is how many of stock Kubernetes' choices among tied pods make its forecast.
const draws = 16

// outcome is what a choice of victims did. A forecast's figures are means, and so need not be whole.
type outcome struct {
	// busyWithIdle are the busy victims in whose place an idle pod could have gone.
	busyWithIdle, busyWithoutIdle              float64
	constraintsBroken, zonesLost, nodesEmptied float64
}

// burst is the victims that went together, and the group as it was before.
type burst struct {
	before   *snapshot.Snapshot
	victims  []*departure
	activity map[*rankers.Pod]v1alpha1.Activity
	// rollout leaves out spread and nodes, which the new revision's pods decide.
	rollout bool
}

// outcomes returns what happened, and what is expected of stock Kubernetes in the same scale-down.
func (b *burst) outcomes(index *snapshot.Index) (actual, forecast outcome) {
	size := len(b.before.Members) - len(b.victims)
	actual = b.judge(b.before.Members[:size])
	sure, tied, ofTied := b.before.Forecast(b.victims[0].at).Survivors(size)

	// Its own seed makes a scale-down's forecast repeatable.
	chance := rand.New(rand.NewPCG(uint64(size), uint64(b.victims[0].at.UnixNano())))
	shared := map[string]bool{}
	for range draws {
		chance.Shuffle(len(tied), func(i, j int) { tied[i], tied[j] = tied[j], tied[i] })
		survivors := slices.Concat(sure, tied[:ofTied])
		drawn := b.judge(survivors)
		forecast.busyWithIdle += drawn.busyWithIdle / draws
		forecast.busyWithoutIdle += drawn.busyWithoutIdle / draws
		forecast.constraintsBroken += drawn.constraintsBroken / draws
		forecast.zonesLost += drawn.zonesLost / draws
		for node := range b.vacated(survivors) {
			if _, known := shared[node]; !known {
				shared[node] = index.HoldsOthers(node, b.before.Key)
			}
			if !shared[node] {
				forecast.nodesEmptied += 1.0 / draws
			}
		}
	}
	for _, victim := range b.victims {
		if victim.EmptiedNode && !b.rollout {
			actual.nodesEmptied++
		}
	}
	return actual, forecast
}

// judge leaves out the nodes, which depend on other groups.
func (b *burst) judge(survivors []rankers.Candidate) (result outcome) {
	busy := b.count(b.before.Members, v1alpha1.ActivityBusy) - b.count(survivors, v1alpha1.ActivityBusy)
	result.busyWithIdle = float64(min(busy, b.count(survivors, v1alpha1.ActivityIdle)))
	result.busyWithoutIdle = float64(busy) - result.busyWithIdle
	if b.rollout || len(survivors) == 0 {
		return result
	}
	// Two pods cannot be in three zones, so only the zones that the survivors could have kept are lost.
	zonesBefore, _ := zonesOf(b.before.Members)
	zonesAfter, ready := zonesOf(survivors)
	result.zonesLost = float64(min(zonesBefore, ready) - zonesAfter)

	// The snapshot has the other workloads' counts for the constraints of pods that are still there.
	constraints := b.before.Members[0].Pod.Spread
	for i := range constraints {
		constraint := &constraints[i]
		if b.skew(constraint, survivors) > max(constraint.MaxSkew, b.skew(constraint, b.before.Members)) {
			result.constraintsBroken++
		}
	}
	return result
}

func (b *burst) count(pods []rankers.Candidate, activity v1alpha1.Activity) (n int) {
	for _, each := range pods {
		if b.activity[each.Pod] == activity {
			n++
		}
	}
	return n
}

func zonesOf(pods []rankers.Candidate) (zones, ready int) {
	names := sets.New[string]()
	for _, each := range pods {
		if each.Pod.Serving() && each.Node != nil && each.Node.Zone != "" {
			names.Insert(each.Node.Zone)
			ready++
		}
	}
	return names.Len(), ready
}

// skew is as the scheduler counts it.
func (b *burst) skew(constraint *rankers.SpreadConstraint, pods []rankers.Candidate) int32 {
	counts := peers.Counts{}
	maps.Copy(counts, b.before.SpreadCounts(constraint))
	for _, each := range pods {
		if constraint.Includes(each.Node) && constraint.Selector.Matches(each.Pod.Labels) {
			counts[each.Node.Labels[constraint.TopologyKey]]++
		}
	}
	if len(counts) == 0 {
		return 0
	}
	sizes := slices.Collect(maps.Values(counts))
	if domains := b.before.Domains(constraint); domains > len(sizes) || domains < int(constraint.MinDomains) {
		return slices.Max(sizes)
	}
	return slices.Max(sizes) - slices.Min(sizes)
}

// vacated returns the nodes on which the group had a pod and would have none.
func (b *burst) vacated(survivors []rankers.Candidate) sets.Set[string] {
	nodes := sets.New[string]()
	if b.rollout {
		return nodes
	}
	for _, member := range b.before.Members {
		nodes.Insert(member.Pod.NodeName)
	}
	for _, survivor := range survivors {
		nodes.Delete(survivor.Pod.NodeName)
	}
	return nodes.Delete("")
}
