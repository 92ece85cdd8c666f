package builtin

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/internal/peers"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

type topologySpreadArgs struct {
	// DefaultKeys are spread over after the pod's own constraints. The default is zone, then host.
	DefaultKeys []string `json:"defaultKeys"`
	// Shares asks for uneven domains, and comes before all else.
	Shares *targetShares `json:"shares"`
}

// topologySpread deletes first from the fullest domain, comparing one topology key at a time.
type topologySpread struct{ topologySpreadArgs }

var _ rankers.Dependent = topologySpread{}

func newTopologySpread(args topologySpreadArgs, path *field.Path) (rankers.Ranker, field.ErrorList) {
	faults := checkLabelKeys(path.Child("defaultKeys"), args.DefaultKeys)
	if args.DefaultKeys == nil {
		args.DefaultKeys = []string{corev1.LabelTopologyZone, corev1.LabelHostname}
	}
	if shares := args.Shares; shares != nil {
		path := path.Child("shares")
		faults = append(faults, metavalidation.ValidateLabelName(shares.TopologyKey, path.Child("topologyKey"))...)
		if len(shares.Domains) == 0 {
			faults = append(faults, field.Required(path.Child("domains"), "give each domain's share, such as {zone-a: 80, zone-b: 20}"))
		}
		for _, domain := range slices.Sorted(maps.Keys(shares.Domains)) {
			if shares.Domains[domain] < 0 {
				faults = append(faults, field.Invalid(path.Child("domains").Key(domain), shares.Domains[domain], "must not be negative"))
			}
		}
	}
	return topologySpread{args}, faults
}

func (topologySpread) Traits() rankers.Traits {
	return rankers.Traits{Reads: rankers.NodeLabels | rankers.NodeTaints | rankers.PodLabels | peers.Spread | rankers.Successors}
}

// spreadLevel is one topology key of the comparison.
type spreadLevel struct {
	*tally
	key string
	// shares is indexed by domain, and nil for an even spread.
	shares []float64
	// steering is set during a rollout in which the old pods' departure places the new ones.
	steering *steering
	// rotation is set if other workloads share the constraint.
	rotation *rotation
	// assumed is true for the spread over hosts, if nothing declares it.
	assumed bool
}

type topologySpreadSimulation struct {
	tallies
	levels [][]spreadLevel
	// zones and covered are set while zones are handed over; covered says that a newer revision is in the pod's zone.
	zones   *tally
	covered []bool
	// size and removed count the candidates.
	size, removed int
}

func (r topologySpread) Start(group *rankers.Group) rankers.Simulation {
	s, rollout := &topologySpreadSimulation{size: len(group.Candidates)}, rolloutOf(group)
	s.levels = rulesByShape(&s.tallies, group, placementOf, func(shape *rankers.Shape) []spreadLevel {
		levels := r.levelsOf(group, shape, rollout)
		for _, level := range levels {
			s.track(level.tally)
		}
		return levels
	})
	if len(s.all) == 0 {
		return nil
	}
	s.covered = rollout.coveredZones(group)
	if s.covered != nil {
		s.zones = s.track(newTally(group, tallyRules{domain: zoneDomain, counts: everyShape, byDomain: true}))
	}
	return s
}

func (r topologySpread) levelsOf(group *rankers.Group, shape *rankers.Shape, rollout rollout) []spreadLevel {
	var levels []spreadLevel
	spread := sets.New[string]()
	if r.Shares != nil {
		levels = append(levels, r.sharesLevel(group))
		spread.Insert(r.Shares.TopologyKey)
	}
	add := func(key string, counts *tally, rotation *rotation) {
		levels = append(levels, spreadLevel{tally: counts, key: key, steering: rollout.steer(group, key), rotation: rotation})
		spread.Insert(key)
	}
	for _, constraint := range inOrder(group.Cluster, shape.Spread) {
		// A constraint says nothing if it does not select its own pods, or counts none of their nodes.
		if !constraint.Selector.Matches(shape.Labels) {
			continue
		}
		if counts := constraintTally(group, constraint); len(counts.names) > 0 {
			add(constraint.TopologyKey, counts, rotationOf(group, constraint, counts))
		}
	}
	// Distinct costs switch off the ReplicaSet controller's own spreading, so the defaults follow always.
	for _, key := range slices.Concat(rollout.steeredKeys, r.DefaultKeys) {
		if !spread.Has(key) {
			add(key, newTally(group, tallyRules{domain: defaultDomain(key), counts: everyShape}), nil)
			levels[len(levels)-1].assumed = key == corev1.LabelHostname && !slices.Contains(rollout.steeredKeys, key)
		}
	}
	return levels
}

func (s *topologySpreadSimulation) Class(pod int) rankers.Class {
	class := s.tallies.Class(pod)
	for _, level := range s.levels[s.rules[pod]] {
		if level.steering != nil {
			class = class.With(uint64(level.steering.newPods[pod]))
		}
		if level.rotation != nil {
			class = class.With(uint64(level.domainOf[pod] + 1))
		}
	}
	return class
}

func (s *topologySpreadSimulation) Remove(pod int, reclassed func(int)) {
	s.removed++
	s.tallies.Remove(pod, reclassed)
}

// steers reports whether the level picks the next victim so as to place a new pod.
func (s *topologySpreadSimulation) steers(level *spreadLevel) bool {
	return level.steering != nil && s.removed < steeredVictims
}

func defaultDomain(key string) func(rankers.Candidate) (string, bool) {
	switch key {
	case corev1.LabelTopologyZone:
		return zoneDomain
	case corev1.LabelHostname:
		return nodeDomain
	}
	return labelDomain(key)
}

// handsOver reports whether this is a zone's last old pod, in a zone that a newer revision has reached.
func (s *topologySpreadSimulation) handsOver(pod int) bool {
	return s.zones != nil && s.zones.most <= 1 && s.covered[pod]
}

// fullness says how full the pod's domain is, up to limit. A pod in no domain serves no spread, and
// counts as in the fullest.
func (l *spreadLevel) fullness(pod int) (fullness, limit int32) {
	if l.shares != nil {
		return l.surplusRank(pod), int32(len(l.shares))
	}
	if count, ok := l.count(pod); ok {
		return count, l.most + 1
	}
	return l.most + 1, l.most + 1
}

func (s *topologySpreadSimulation) Value(pod int) (float64, bool) { return s.value(pod, true), true }

// Relaxed gives the planner the values without the assumed spread over hosts, or nil if there is none.
func (s *topologySpreadSimulation) Relaxed() rankers.Simulation {
	for _, levels := range s.levels {
		if slices.ContainsFunc(levels, func(level spreadLevel) bool { return level.assumed }) {
			return relaxedSpread{s}
		}
	}
	return nil
}

// exactSurvivors is how many of a group's last pods are kept even over hosts whatever it costs. Among so
// few, two on one node matter, and the writes are few as well.
const exactSurvivors = 12

type relaxedSpread struct{ *topologySpreadSimulation }

func (s relaxedSpread) Value(pod int) (float64, bool) {
	return s.value(pod, s.size-s.removed <= exactSurvivors), true
}

func (s *topologySpreadSimulation) value(pod int, withAssumed bool) float64 {
	var value digits
	levels := s.levels[s.rules[pod]]
	// Handing over must not undo the steering, so it follows the last level that steers, or else the first.
	handOverAfter := 0
	for i := range levels {
		if levels[i].steering != nil {
			handOverAfter = i
		}
	}
	for i := range levels {
		level := &levels[i]
		if withAssumed || !level.assumed {
			value.push(level.fullness(pod))
		}
		if s.steers(level) {
			value.push(level.steering.most-level.steering.newPods[pod], level.steering.most)
		}
		if i == handOverAfter && s.zones != nil {
			value.push(digit(s.handsOver(pod)), 1)
		}
		if level.rotation != nil {
			value.push(level.rotation.precedence(level.tally, pod))
		}
	}
	return value.value()
}

func (s *topologySpreadSimulation) Reason(pod int) string {
	if s.handsOver(pod) {
		return "the newer revision already covers zone " + s.zones.name(pod)
	}
	var reason string
	for _, level := range s.levels[s.rules[pod]] {
		count, ok := level.count(pod)
		switch {
		case len(level.names) == 0:
			continue
		case !ok:
			return "its node is in no " + domainWord(level.key) + " that the pods are spread over"
		case reason != "":
			return fmt.Sprintf("%s, and its %s has %d", reason, domainWord(level.key), count)
		}
		reason = fmt.Sprintf("its %s (%s) has %s", domainWord(level.key), level.name(pod), text.Count(int(count), "pod"))
		if level.shares != nil {
			reason += fmt.Sprintf(" for a share of %g", level.shares[level.domainOf[pod]])
		}
		if s.steers(&level) {
			return fmt.Sprintf("%s and %d of the new revision; deleting it makes room for the next new pod", reason, level.steering.newPods[pod])
		}
	}
	return reason
}
