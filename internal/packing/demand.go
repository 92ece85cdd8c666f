package packing

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/downrank/downrank/internal/podinfo"
)

// demand is one workload's minimum, and how much of it some nodes hold. SpreadLimit decides before
// NodeConsolidation, so only pods that it would leave count.
type demand struct {
	zones []zoneDemand
	// anywhere is what is left of the minimum once each zone has its least.
	anywhere int
	// spare is the pods held that may count towards that.
	spare int
	// perNode is the most pods on one node that count.
	perNode int
}

type zoneDemand struct{ least, most, held int }

// newDemand takes the workload's ready pods per zone.
func newDemand(workload Workload, perZone []int) *demand {
	ready := 0
	for _, pods := range perZone {
		ready += pods
	}
	size, zones := min(workload.Min, ready), len(perZone)
	d := &demand{anywhere: size, perNode: size}
	least, most := 1, size
	if size < zones {
		least, most = 0, 1
	}
	for _, constraint := range workload.Pods[0].Pod.Spread {
		switch {
		case !constraint.Hard:
		case constraint.TopologyKey == corev1.LabelHostname:
			d.perNode = int(constraint.MaxSkew)
		case podinfo.IsZoneKey(constraint.TopologyKey) && constraint.MaxSkew == 1:
			least, most = size/zones, (size+zones-1)/zones
		}
	}
	for _, pods := range perZone {
		d.zones = append(d.zones, zoneDemand{least: min(least, pods), most: most})
		d.anywhere -= min(least, pods)
	}
	return d
}

// hold adds pods in a zone, or takes them away, and returns by how much that changes the part of the minimum that is held.
func (d *demand) hold(zone, pods int) (gain int) {
	z := &d.zones[zone]
	counted := func() int { return min(z.held, z.least) + min(d.spare, d.anywhere) }
	spare := func() int { return max(0, min(z.held, z.most)-z.least) }
	before := counted()
	d.spare -= spare()
	z.held += pods
	d.spare += spare()
	return counted() - before
}
