package cost

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/snapshot"
)

// countVictims tells whether a scale-down since the last plan followed that plan's order.
func (c *Controller) countVictims(r *reconciliation, group *snapshot.Group) {
	before := r.replicas
	r.replicas = snapshot.UnknownReplicas
	if group.Owner != nil {
		r.replicas = group.Owner.Replicas
	}
	if r.report == nil || r.replicas == snapshot.UnknownReplicas {
		return
	}
	// With no fall in replicas, a pod that went was evicted or deleted by hand.
	if removed := min(len(r.report.Order), int(before)) - int(r.replicas); removed > 0 {
		predicted, missed := compareVictims(r.report.Order, group, removed)
		c.metrics.victims.WithLabelValues(victimPredicted).Add(float64(predicted))
		c.metrics.victims.WithLabelValues(victimMissed).Add(float64(missed))
	}
}

// compareVictims counts at most removed victims. Any further pod that went did so for another cause.
func compareVictims(order []Place, group *snapshot.Group, removed int) (predicted, missed int) {
	present := sets.New[types.UID]()
	for _, member := range group.Members {
		present.Insert(member.Pod.UID)
	}
	// The ReplicaSet controller sorts the order's start by itself, up to the first ready pod with a cost.
	ranked, passedSurvivor := false, false
	for _, place := range order {
		ranked = ranked || place.Serving && place.Cost != 0
		switch {
		case present.Has(place.UID):
			passedSurvivor = passedSurvivor || ranked
		case predicted+missed == removed:
		case passedSurvivor:
			missed++
		default:
			predicted++
		}
	}
	return predicted, missed
}
