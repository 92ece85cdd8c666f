package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	schedulerconfig "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// requiredWeight makes one broken required term outweigh ten thousand preferred matches of top weight.
const requiredWeight = 1_000_000

// interPodAffinity deletes first the pod that is most in conflict with anti-affinity and least served
// by affinity: the scheduler's score for the pod's own node, negated.
type interPodAffinity struct {
	hardWeight            float64
	ignoreOthersPreferred bool
}

var _ rankers.Dependent = interPodAffinity{}

func newInterPodAffinity(args schedulerconfig.InterPodAffinityArgs, path *field.Path) (rankers.Ranker, field.ErrorList) {
	weight := ptr.Deref(args.HardPodAffinityWeight, 1)
	if weight < 0 || weight > 100 {
		return nil, field.ErrorList{field.Invalid(path.Child("hardPodAffinityWeight"), weight, "must be from 0 to 100")}
	}
	return interPodAffinity{float64(weight), args.IgnorePreferredTermsOfExistingPods}, nil
}

func (interPodAffinity) Traits() rankers.Traits {
	return rankers.Traits{Reads: rankers.NodeLabels | rankers.PodLabels | rankers.NamespaceLabels | rankers.AffinityPeers}
}

// force is one term that bears on a pod: its own, or that of the pods which the tally counts.
type force struct {
	*tally
	term *rankers.PodAffinityTerm
	// weight is added for each counted pod in the domain. Zero marks the pod's own required affinity.
	weight float64
}

type affinitySimulation struct {
	tallies
	forces [][]force
}

// affinityBuilder makes one tally for each term and direction, however many shapes it bears on.
type affinityBuilder struct {
	interPodAffinity
	*affinitySimulation
	group           *rankers.Group
	namespaceLabels labels.Set
	ownPlacements   map[*rankers.Placement][]rankers.Candidate
	built           map[forceKey]*tally
}

type forceKey struct {
	term *rankers.PodAffinityTerm
	own  bool
}

func (r interPodAffinity) Start(group *rankers.Group) rankers.Simulation {
	b := affinityBuilder{
		interPodAffinity: r, affinitySimulation: &affinitySimulation{}, group: group,
		namespaceLabels: group.Cluster.NamespaceLabels(group.Candidates[0].Pod.Namespace),
		ownPlacements:   map[*rankers.Placement][]rankers.Candidate{}, built: map[forceKey]*tally{},
	}
	for _, members := range [][]rankers.Candidate{group.Candidates, group.Kept} {
		for _, c := range members {
			if len(c.Pod.PodAffinity) > 0 {
				b.ownPlacements[c.Pod.Placement] = nil
			}
		}
	}
	b.forces = rulesByShape(&b.tallies, group, func(shape *rankers.Shape) *rankers.Shape { return shape }, b.forcesOn)
	if len(b.all) == 0 {
		return nil
	}
	return b.affinitySimulation
}

func (b *affinityBuilder) forcesOn(shape *rankers.Shape) []force {
	var forces []force
	for i := range shape.PodAffinity {
		term := &shape.PodAffinity[i]
		forces = append(forces, b.force(forceKey{term, true}, func() tallyRules {
			return tallyRules{
				counts: func(other *rankers.Shape) bool { return other.SelectedBy(&term.AffinityTerm, b.namespaceLabels) },
				others: b.group.Cluster.SelectedBy(&term.AffinityTerm),
			}
		}))
	}
	// With that option the scheduler does not score a pod that has no preferred term at all. Only its
	// filter is left, which of other pods' terms reads required anti-affinity alone.
	unscored := b.ignoreOthersPreferred && !slices.ContainsFunc(shape.PodAffinity, func(term rankers.PodAffinityTerm) bool { return term.Weight > 0 })
	holders := maps.Clone(b.ownPlacements)
	for _, peer := range b.group.Cluster.Selecting(shape) {
		holders[peer.Pod.Placement] = append(holders[peer.Pod.Placement], peer)
	}
	for placement, peers := range holders {
		for i := range placement.PodAffinity {
			term := &placement.PodAffinity[i]
			required := term.Weight == 0
			ignored := unscored && (!required || !term.Anti) || required && !term.Anti && b.hardWeight == 0
			if ignored || !shape.SelectedBy(&term.AffinityTerm, b.namespaceLabels) {
				continue
			}
			forces = append(forces, b.force(forceKey{term, false}, func() tallyRules {
				return tallyRules{counts: func(other *rankers.Shape) bool { return other.Placement == placement }, others: peers}
			}))
		}
	}
	return forces
}

func (b *affinityBuilder) force(key forceKey, rules func() tallyRules) force {
	if b.built[key] == nil {
		complete := rules()
		complete.domain = labelDomain(key.term.TopologyKey)
		b.built[key] = b.track(newTally(b.group, complete))
	}
	f := force{tally: b.built[key], term: key.term, weight: float64(key.term.Weight)}
	switch required := key.term.Weight == 0; {
	case required && key.term.Anti:
		f.weight = requiredWeight
	case required && !key.own:
		f.weight = -b.hardWeight
	case !key.term.Anti:
		f.weight = -f.weight
	}
	return f
}

// on returns the force's share of the pod's value, and the number of other pods that exert it.
func (f force) on(pod int) (value float64, others int32) {
	count, _ := f.count(pod)
	others = count - digit(f.counted[pod])
	if f.weight == 0 {
		return requiredWeight * float64(digit(others == 0)), others
	}
	return f.weight * float64(others), others
}

func (s *affinitySimulation) Value(pod int) (float64, bool) {
	var sum float64
	for _, f := range s.forces[s.rules[pod]] {
		value, _ := f.on(pod)
		sum += value
	}
	return sum, true
}

func (s *affinitySimulation) Reason(pod int) string {
	// Forces come in no fixed order, so equal ones are told apart by their words.
	var strongest float64
	var reasons []string
	for _, f := range s.forces[s.rules[pod]] {
		value, others := f.on(pod)
		if value > strongest {
			strongest, reasons = value, nil
		}
		if value == strongest && value > 0 {
			reasons = append(reasons, f.describe(others))
		}
	}
	if len(reasons) > 0 {
		return slices.Min(reasons)
	}
	value, _ := s.Value(pod)
	return "served by pod affinity with weight " + strconv.FormatFloat(0-value, 'f', -1, 64)
}

func (f force) describe(others int32) string {
	domain := domainWord(f.term.TopologyKey)
	if !f.term.Anti {
		return "no pod in its " + domain + " meets its required pod affinity"
	}
	return fmt.Sprintf("shares its %s with %s against anti-affinity", domain, text.Count(int(others), "pod"))
}
