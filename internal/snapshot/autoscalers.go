package snapshot

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/utils/ptr"
)

// Autoscaler is the compact record of a HorizontalPodAutoscaler.
type Autoscaler struct {
	Target   ScaleTarget
	Min, Max int32
}

// ScaleTarget has no API group, since the HPA controller finds its target under old groups too.
type ScaleTarget struct{ Namespace, Kind, Name string }

// AutoscalerOf returns an HPA's record. Version 1 is the smallest form, and later ones spell these fields alike.
func AutoscalerOf(hpa *autoscalingv1.HorizontalPodAutoscaler) *Autoscaler {
	target := hpa.Spec.ScaleTargetRef
	return &Autoscaler{ScaleTarget{intern(hpa.Namespace), intern(target.Kind), target.Name}, max(0, ptr.Deref(hpa.Spec.MinReplicas, 1)), hpa.Spec.MaxReplicas}
}

func (k GroupKey) scaleTarget() ScaleTarget {
	return ScaleTarget{k.Namespace, k.Owner.Kind, k.Owner.Name}
}

// SetAutoscalers replaces all HPAs. Of two with one target, the higher minimum counts.
func (x *Index) SetAutoscalers(all []*Autoscaler) {
	next := make(map[ScaleTarget]*Autoscaler, len(all))
	for _, each := range all {
		if other := next[each.Target]; other == nil || other.Min < each.Min {
			next[each.Target] = each
		}
	}
	x.update(func(caused *effects) {
		for shape := range x.shapes {
			if target := x.workloadOf(GroupOf(shape)).scaleTarget(); !ptr.Equal(next[target], x.autoscalers[target]) {
				caused.touch(shape, Membership)
			}
		}
		x.autoscalers = next
	})
}

// HasAutoscalers reports whether any HPA is known.
func (x *Index) HasAutoscalers() bool {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	return len(x.autoscalers) > 0
}

// MinReplicas returns the minimum of the workload's HPA, if one is known.
func (g *Group) MinReplicas() (least int32, autoscaled bool) {
	return ptr.Deref(g.Autoscaler, Autoscaler{}).Min, g.Autoscaler != nil
}
