package builtin

import (
	"fmt"
	"slices"

	"github.com/downrank/downrank/internal/peers"
	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/rankers"
)

// spreadLimit ties all pods whose removal does no harm, and so leaves the choice to the next tier.
// Its value is the harm: first the loss of a zone, then the excess skew of each hard constraint.
type spreadLimit struct{}

var _ rankers.Dependent = spreadLimit{}

func (spreadLimit) Traits() rankers.Traits {
	return rankers.Traits{Reads: rankers.NodeLabels | rankers.NodeTaints | rankers.PodLabels | peers.Spread, LowestFirst: true, Guard: true}
}

type spreadLimitSimulation struct {
	tallies
	zones  *tally
	limits []spreadLimits
}

// spreadLimits are the limits of the pods that share placement rules.
type spreadLimits struct {
	keepsZones bool
	skews      []skewLimit
}

// picksZones reports whether the pod asks to be in certain zones, and not to be spread over them.
// That every zone should keep a pod is only assumed, and gives way to this.
func picksZones(placement *rankers.Placement) bool {
	spread := slices.ContainsFunc(placement.Spread, func(constraint rankers.SpreadConstraint) bool { return podinfo.IsZoneKey(constraint.TopologyKey) })
	drawn := placement.PrefersZones
	for i := range placement.PodAffinity {
		if term := &placement.PodAffinity[i]; podinfo.IsZoneKey(term.TopologyKey) {
			spread, drawn = spread || term.Anti, drawn || !term.Anti && term.Weight > 0
		}
	}
	return drawn && !spread
}

func (spreadLimit) Start(group *rankers.Group) rankers.Simulation {
	s := &spreadLimitSimulation{}
	s.zones = s.track(newTally(group, tallyRules{domain: zoneDomain, counts: everyShape}))
	s.limits = rulesByShape(&s.tallies, group, placementOf, func(shape *rankers.Shape) spreadLimits {
		return spreadLimits{keepsZones: !picksZones(shape.Placement), skews: s.trackSkews(group, shape, true)}
	})
	return s
}

func (s *spreadLimitSimulation) losesZone(pod int) bool {
	count, _ := s.zones.count(pod)
	return count == 1 && s.zones.most > 1 && s.limits[s.rules[pod]].keepsZones
}

func (s *spreadLimitSimulation) Value(pod int) (float64, bool) {
	var harm digits
	harm.push(digit(s.losesZone(pod)), 1)
	for _, limit := range s.limits[s.rules[pod]].skews {
		harm.push(max(0, limit.skewWithout(pod)-limit.constraint.MaxSkew), limit.most)
	}
	return harm.value(), true
}

func (s *spreadLimitSimulation) Reason(pod int) string {
	if s.losesZone(pod) {
		return "it is the last pod in zone " + s.zones.name(pod)
	}
	limits := s.limits[s.rules[pod]].skews
	for _, limit := range limits {
		if skew := limit.skewWithout(pod); skew > limit.constraint.MaxSkew {
			return fmt.Sprintf("deleting it leaves a %s skew of %d, over maxSkew %d", domainWord(limit.constraint.TopologyKey), skew, limit.constraint.MaxSkew)
		}
	}
	if len(limits) > 0 {
		return "it can go without breaking a spread constraint or emptying a zone, unlike some others"
	}
	return "it can go without emptying a zone, unlike some others"
}
