package report

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/downrank/downrank/internal/snapshot"
)

// The kinds of Risk.
const (
	RiskZoneLost = "ZoneLost"
	RiskSkew     = "Skew"
)

// Risk is the largest size at which stock Kubernetes could do harm that Downrank's order does not.
type Risk struct {
	Type        string `json:"type"`
	TopologyKey string `json:"topologyKey"`
	AtSize      int    `json:"atSize"`
	Message     string `json:"message"`

	// gravity is 2 for a zone, 1 for a hard constraint and 0 for a soft one.
	gravity int
}

func (g *GroupReport) findRisks(cluster *snapshot.Snapshot) []Risk {
	var risks []Risk
	for s := range g.sizes(zoneOf, nil) {
		if zone, lost := s.stockCouldLoseDomain(); lost {
			risks = append(risks, Risk{RiskZoneLost, corev1.LabelTopologyZone, s.size, "lose zone " + zone, 2})
			break
		}
	}
	constraints := g.order[len(g.order)-1].Pod.Spread
	for i := range constraints {
		constraint := &constraints[i]
		domains := cluster.Domains(constraint)
		for s := range g.sizes(constraintDomain(constraint), cluster.SpreadCounts(constraint)) {
			if len(s.names) == 0 {
				break
			}
			planned, worst := s.skews(domains > len(s.names) || domains < int(constraint.MinDomains))
			if worst > max(planned, int(constraint.MaxSkew)) {
				risks = append(risks, Risk{RiskSkew, constraint.TopologyKey, s.size,
					fmt.Sprintf("reach skew %d on %s (maxSkew %d)", worst, constraint.TopologyKey, constraint.MaxSkew), map[bool]int{true: 1}[constraint.Hard]})
				break
			}
		}
	}
	return risks
}

// stockCouldLoseDomain reports whether chance could leave fewer domains occupied than Downrank does.
func (s *spreadAt) stockCouldLoseDomain() (name string, lost bool) {
	// The worst case draws the tied survivors from domains that stay anyway, then from the largest others.
	occupied, planned, free := 0, 0, s.runLength
	var uncertain []int
	for domain := range s.names {
		planned += min(1, s.planned[domain])
		if s.sure[domain] > 0 {
			occupied++
		} else {
			uncertain, free = append(uncertain, domain), free-s.tied[domain]
		}
	}
	slices.SortStableFunc(uncertain, func(a, b int) int { return s.tied[b] - s.tied[a] })
	for needed := s.ofTied - free; needed > 0; uncertain = uncertain[1:] {
		occupied, needed = occupied+1, needed-s.tied[uncertain[0]]
	}
	if occupied >= planned {
		return "", false
	}
	at := slices.IndexFunc(uncertain, func(domain int) bool { return s.planned[domain] > 0 })
	return s.names[uncertain[at]], true
}

// skews returns Downrank's skew and the worst that chance could give.
func (s *spreadAt) skews(floorIsZero bool) (planned, worst int) {
	if floorIsZero {
		for domain := range s.names {
			_, most := s.bounds(domain)
			worst = max(worst, most)
		}
		return slices.Max(s.planned), worst
	}
	// One domain cannot be both the fullest and the emptiest, so each is set against those before it.
	lowest, highest := math.MaxInt32, math.MinInt32
	for domain := range s.names {
		least, most := s.bounds(domain)
		worst = max(worst, most-lowest, highest-least)
		lowest, highest = min(lowest, least), max(highest, most)
	}
	return slices.Max(s.planned) - slices.Min(s.planned), worst
}
