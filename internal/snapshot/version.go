package snapshot

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/downrank/downrank/rankers"
)

// emptySelectorCountsSince is the first scheduler for which a spread constraint's empty labelSelector
// counts all pods of the namespace. Earlier ones count none.
var emptySelectorCountsSince = version.MajorMinor(1, 38)

// UseVersion makes the records follow the scheduler of that version of Kubernetes; without it they
// follow the newest. It also changes the records made so far, so call it before any is planned.
func (c *Converter) UseVersion(cluster *version.Version) {
	if cluster == nil || cluster.AtLeast(emptySelectorCountsSince) {
		return
	}
	c.shared.ignoresEmptySelectors.Store(true)
	c.shared.placements.each(ignoreEmptySelectors)
}

func ignoreEmptySelectors(placement *rankers.Placement) {
	for i := range placement.Spread {
		if placement.Spread[i].Selector.Empty() {
			placement.Spread[i].Selector = labels.Nothing()
		}
	}
}
