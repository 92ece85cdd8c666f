package packing

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// cover picks few nodes that hold every HPA's minimum between them. If all workloads keep their pods
// there, every other node ends up empty. It is a set cover, solved greedily.
type cover struct {
	// hosts are the nodes to pick from, by name. Those that stay anyway are counted in the demands already.
	hosts []*host
}

type host struct {
	name   string
	offers []offer
	picked bool
	// doomed is true for a node that is going. It is not picked, as its pods move anyway.
	doomed bool
}

// offer is one workload's pods on one node.
type offer struct {
	demand     *demand
	zone, pods int
}

func newCover(workloads []Workload, loads map[string]*load) *cover {
	hosts := map[string]*host{}
	for _, workload := range workloads {
		if workload.Fate != Scaled {
			continue
		}
		for name, offered := range offersOf(workload, loads) {
			l := loads[name]
			if l.stays() {
				offered.demand.hold(offered.zone, offered.pods)
				continue
			}
			if hosts[name] == nil {
				hosts[name] = &host{name: name, doomed: l.drifted || l.node.Unschedulable || l.node.Deleting}
			}
			hosts[name].offers = append(hosts[name].offers, offered)
		}
	}
	byName := slices.SortedFunc(maps.Values(hosts), func(a, b *host) int { return cmp.Compare(a.name, b.name) })
	return &cover{slices.DeleteFunc(byName, func(h *host) bool { return h.doomed })}
}

func offersOf(workload Workload, loads map[string]*load) map[string]offer {
	offers, zones := map[string]offer{}, map[string]int{}
	var perZone []int
	for _, each := range workload.Pods {
		l := loads[each.Pod.NodeName]
		if l == nil || !each.Pod.Serving() {
			continue
		}
		zone, known := zones[l.node.Zone]
		if !known {
			zone, perZone = len(perZone), append(perZone, 0)
			zones[l.node.Zone] = zone
		}
		perZone[zone]++
		offers[l.node.Name] = offer{zone: zone, pods: offers[l.node.Name].pods + 1}
	}
	if len(offers) > 0 {
		d := newDemand(workload, perZone)
		for name, each := range offers {
			offers[name] = offer{d, each.zone, min(each.pods, d.perNode)}
		}
	}
	return offers
}

// toggle picks or drops the node, and returns how many pods of the minimums depend on it.
func (h *host) toggle() (worth int) {
	sign := 1
	if h.picked {
		sign = -1
	}
	h.picked = !h.picked
	for _, each := range h.offers {
		worth += sign * each.demand.hold(each.zone, sign*each.pods)
	}
	return worth
}

func (h *host) worth() int {
	h.toggle()
	return h.toggle()
}

// keep mends the set that was kept so far, and gives it up only for one that is a tenth smaller, since
// each change reorders the groups on two nodes.
func (c *cover) keep(sofar sets.Set[string]) sets.Set[string] {
	mended, fresh := c.solve(sofar), c.solve(nil)
	if 10*fresh.Len() < 9*mended.Len() {
		return fresh
	}
	return mended
}

// solve adds the most useful nodes to a start until none is of use, and then drops those that the rest can do without.
func (c *cover) solve(start sets.Set[string]) sets.Set[string] {
	for _, h := range c.hosts {
		if h.picked != start.Has(h.name) {
			h.toggle()
		}
	}
	// A node's worth only falls as others are picked, so it is looked at again only when its old worth comes up.
	byWorth, best := map[int][]*host{}, 0
	for _, h := range c.hosts {
		if worth := h.worth(); !h.picked {
			byWorth[worth], best = append(byWorth[worth], h), max(best, worth)
		}
	}
	for ; best > 0; best-- {
		for _, h := range byWorth[best] {
			if worth := h.worth(); worth == best {
				h.toggle()
			} else {
				byWorth[worth] = append(byWorth[worth], h)
			}
		}
	}
	picked := sets.New[string]()
	for _, h := range slices.SortedStableFunc(slices.Values(c.hosts), func(a, b *host) int { return len(a.offers) - len(b.offers) }) {
		switch {
		case !h.picked:
		case h.worth() == 0:
			h.toggle()
		default:
			picked.Insert(h.name)
		}
	}
	return picked
}
