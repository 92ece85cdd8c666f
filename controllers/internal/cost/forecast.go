package cost

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
)

// forecast holds a group's last order, to tell whether a scale-down followed it.
type forecast struct {
	order []types.UID
	// unready is the length of the order's start that the ReplicaSet controller sorts by itself.
	unready  int
	replicas int32
}

func (f *forecast) update(group *snapshot.Group, plan *planner.Plan) {
	replicas := int32(snapshot.UnknownReplicas)
	if group.Owner != nil {
		replicas = group.Owner.Replicas
	}
	// With no fall in replicas, a pod that went was evicted or deleted by hand.
	if removed := min(len(f.order), int(f.replicas)) - int(replicas); replicas != snapshot.UnknownReplicas && removed > 0 {
		predicted, missed := f.judge(group, removed)
		victims.WithLabelValues(victimPredicted).Add(float64(predicted))
		victims.WithLabelValues(victimMissed).Add(float64(missed))
	}
	f.order, f.unready, f.replicas = f.order[:0], 0, replicas
	for _, place := range plan.Order {
		if f.unready == len(f.order) && (!place.Pod.Serving() || place.Cost == 0) {
			f.unready++
		}
		f.order = append(f.order, place.Pod.UID)
	}
}

// judge counts at most removed victims. Any further pod that went did so for another cause.
func (f *forecast) judge(group *snapshot.Group, removed int) (predicted, missed int) {
	present := sets.New[types.UID]()
	for _, member := range group.Members {
		present.Insert(member.Pod.UID)
	}
	passedSurvivor := false
	for at, uid := range f.order {
		switch {
		case present.Has(uid):
			passedSurvivor = passedSurvivor || at >= f.unready
		case predicted+missed == removed:
		case passedSurvivor:
			missed++
		default:
			predicted++
		}
	}
	return predicted, missed
}
