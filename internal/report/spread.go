package report

import (
	"iter"
	"maps"
	"slices"

	"github.com/downrank/downrank/internal/peers"
	"github.com/downrank/downrank/rankers"
)

// domainFunc returns a pod's domain, with ok false if it is in none.
type domainFunc func(rankers.Candidate) (name string, ok bool)

// spreadAt is the pods per domain at one size of a group, under Downrank and in stock Kubernetes.
type spreadAt struct {
	size  int
	names []string
	// planned counts Downrank's survivors.
	planned []int
	// Stock Kubernetes keeps the sure pods, and ofTied of a run of runLength pods, of which tied are in each domain.
	sure, tied        []int
	ofTied, runLength int
}

// bounds returns the fewest and the most pods that chance may leave in a domain.
func (s *spreadAt) bounds(domain int) (least, most int) {
	return s.sure[domain] + max(0, s.ofTied-(s.runLength-s.tied[domain])), s.sure[domain] + min(s.ofTied, s.tied[domain])
}

// sizes yields the ready pods per domain at each smaller size of the group, largest first. The value
// is reused. Others are the pods of other workloads that count as well.
func (g *GroupReport) sizes(domainOf domainFunc, others peers.Counts) iter.Seq[*spreadAt] {
	return func(yield func(*spreadAt) bool) {
		s := &spreadAt{}
		domains, ids := map[*rankers.Pod]int{}, map[string]int{}
		s.names = slices.Sorted(maps.Keys(others))
		for id, name := range s.names {
			ids[name] = id
			s.planned = append(s.planned, int(others[name]))
		}
		for _, each := range slices.Concat(g.stock.Runs...) {
			name, ok := domainOf(each)
			if !ok || !each.Pod.Serving() {
				continue
			}
			if _, known := ids[name]; !known {
				ids[name], s.names, s.planned = len(s.names), append(s.names, name), append(s.planned, 0)
			}
			domains[each.Pod] = ids[name]
			s.planned[ids[name]]++
		}
		add := func(counts []int, pod *rankers.Pod, n int) {
			if domain, counted := domains[pod]; counted {
				counts[domain] += n
			}
		}
		s.size, s.sure, s.tied = len(g.order), slices.Clone(s.planned), make([]int, len(s.names))
		for _, run := range g.stock.Runs {
			for _, member := range run {
				add(s.sure, member.Pod, -1)
				add(s.tied, member.Pod, 1)
			}
			s.runLength = len(run)
			for s.ofTied = len(run) - 1; s.ofTied >= 0; s.ofTied-- {
				add(s.planned, g.order[len(g.order)-s.size].Pod, -1)
				s.size--
				if !yield(s) {
					return
				}
			}
			for _, member := range run {
				add(s.tied, member.Pod, -1)
			}
		}
	}
}

func constraintDomain(constraint *rankers.SpreadConstraint) domainFunc {
	return func(c rankers.Candidate) (string, bool) {
		if !constraint.Includes(c.Node) || !constraint.Selector.Matches(c.Pod.Labels) {
			return "", false
		}
		return c.Node.Labels[constraint.TopologyKey], true
	}
}
