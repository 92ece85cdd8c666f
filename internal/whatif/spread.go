package whatif

import (
	"slices"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// spread is the pods that count for one constraint, or one workload's pods by zone.
type spread struct {
	// constraint is nil for the zones.
	constraint *rankers.SpreadConstraint
	// domains is the domain of each of the pods.
	pods, domains []int
	names         map[string]int
	// floorIsZero is true when an eligible domain has no pod, or there are fewer than minDomains.
	floorIsZero bool
	// limit is the fewest zones, or the largest skew, that is no harm.
	limit int
}

// sharedConstraint is equal for constraints that count the same pods alike.
type sharedConstraint struct {
	namespace, selector, domains, key string
	maxSkew                           int32
}

func (s *spread) add(pod int, domain string) {
	if _, known := s.names[domain]; !known {
		s.names[domain] = len(s.names)
	}
	s.pods, s.domains = append(s.pods, pod), append(s.domains, s.names[domain])
}

// counts takes nil for a time when no pod is gone.
func (s *spread) counts(gone []bool) []int {
	counts := make([]int, len(s.names))
	for i, pod := range s.pods {
		if gone == nil || !gone[pod] {
			counts[s.domains[i]]++
		}
	}
	return counts
}

func (s *spread) skew(gone []bool) int {
	counts := s.counts(gone)
	if s.floorIsZero {
		return slices.Max(counts)
	}
	return slices.Max(counts) - slices.Min(counts)
}

func (s *spread) harmed(gone []bool) bool {
	if s.constraint != nil {
		return s.skew(gone) > s.limit
	}
	return len(slices.DeleteFunc(s.counts(gone), func(pods int) bool { return pods == 0 })) < s.limit
}

// addSpreads follows a workload's zones, and those of its constraints that no other workload has brought up.
func (c *cluster) addSpreads(revisions []*snapshot.Snapshot, size int, shared map[sharedConstraint]*spread) {
	zones := &spread{names: map[string]int{}}
	var own []*snapshot.Group
	for _, group := range revisions {
		own = append(own, group.Group)
		for _, member := range group.Members {
			if member.Node != nil && member.Node.Zone != "" && member.Pod.Serving() {
				zones.add(c.places[member.Pod], member.Node.Zone)
			}
		}
	}
	zones.limit, c.spreads = min(size, len(zones.names)), append(c.spreads, zones)
	for _, group := range revisions {
		constraints := group.Members[0].Pod.Spread
		for i := range constraints {
			constraint, counted := &constraints[i], own
			id := sharedConstraint{group.Key.Namespace, constraint.Selector.String(), constraint.DomainsID, constraint.TopologyKey, constraint.MaxSkew}
			if shared[id] != nil {
				continue
			}
			if group.CountsOthers(constraint) {
				counted = c.groups[group.Key.Namespace]
			}
			if found := c.spreadOf(constraint, counted, group.Domains(constraint)); found != nil {
				shared[id], c.spreads = found, append(c.spreads, found)
			}
		}
	}
}

// spreadOf returns nil if the constraint counts no pod.
func (c *cluster) spreadOf(constraint *rankers.SpreadConstraint, groups []*snapshot.Group, domains int) *spread {
	s := &spread{constraint: constraint, names: map[string]int{}}
	for _, group := range groups {
		var selected bool
		for i, member := range group.Members {
			if i == 0 || member.Pod.Shape != group.Members[i-1].Pod.Shape {
				selected = constraint.Selector.Matches(member.Pod.Labels)
			}
			if selected && constraint.Includes(member.Node) {
				s.add(c.places[member.Pod], member.Node.Labels[constraint.TopologyKey])
			}
		}
	}
	if len(s.pods) == 0 {
		return nil
	}
	s.floorIsZero = domains > len(s.names) || domains < int(constraint.MinDomains)
	// A skew that is there already is no harm of the scale-down's.
	s.limit = max(int(constraint.MaxSkew), s.skew(nil))
	return s
}
