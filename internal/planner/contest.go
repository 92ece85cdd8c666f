package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

// largestValue keeps the distance between any two values finite.
const largestValue = math.MaxFloat64 / 4

// abstained sorts below every value, since values are turned so that the highest goes first.
var abstained = math.Inf(-1)

// column is one ranker's view of the ranked pods.
type column struct {
	*policy.Ranker
	// stage is the tier, with room after each for a tie-break.
	stage int64
	// group has the ranker's signal filled in.
	group rankers.Group
	// values holds an independent ranker's turned values.
	values []float64
}

// turn clamps a raw value to the ranker's threshold, and flips it if the lowest goes first.
func (c *column) turn(raw float64, ok bool) float64 {
	if !ok || math.IsNaN(raw) {
		return abstained
	}
	low, high := -largestValue, largestValue
	if c.Threshold > 0 {
		high = c.Threshold
	}
	switch {
	case raw < low:
		raw = low
	case raw > high:
		raw = high
	}
	if c.Traits.LowestFirst {
		return 0 - raw
	}
	return raw
}

// contest is what all simulated scale-downs of one plan share. Pods are indexes into pods.
type contest struct {
	pods        []rankers.Candidate
	unpublished int
	columns     []*column
	// tells says whether an independent column tells any two pods apart.
	tells []bool
	// fine is the independent column with the most distinct values, or nil. It orders the pods within
	// a class and is no part of the class, so that a ranker such as PodAge does not make one per pod.
	fine *column
	// level is each pod's rank by the fine column, 0 for the first to go.
	level []uint32
	// fixedClass covers the other independent columns.
	fixedClass []rankers.Class
}

func newContest(request Request, profile *policy.Profile, parts *division) *contest {
	c := &contest{
		pods: parts.ranked, unpublished: parts.unpublished, columns: columnsOf(request, profile, parts),
		level: make([]uint32, len(parts.ranked)), fixedClass: make([]rankers.Class, len(parts.ranked)),
	}
	c.tells = make([]bool, len(c.columns))
	var fineValues []float64
	for i, col := range c.columns {
		if col.Independent == nil {
			continue
		}
		col.values = make([]float64, len(c.pods))
		for pod, candidate := range col.group.Candidates {
			col.values[pod] = col.turn(col.Independent.Value(candidate, request.Now))
			c.tells[i] = c.tells[i] || col.values[pod] != col.values[0]
		}
		if c.tells[i] {
			if distinct := slices.Compact(slices.Sorted(slices.Values(col.values))); len(distinct) > len(fineValues) {
				c.fine, fineValues = col, distinct
			}
		}
	}
	c.classify(fineValues)
	return c
}

func columnsOf(request Request, profile *policy.Profile, parts *division) []*column {
	var columns []*column
	if rule := controllerRule(request, parts); rule != nil {
		columns = append(columns, &column{Ranker: rule, stage: -1, group: rankers.Group{Candidates: parts.ranked, Now: request.Now}})
	}
	for _, ranker := range profile.Rankers {
		col := &column{Ranker: ranker, stage: 2 * int64(ranker.Tier), group: rankers.Group{
			Candidates: withSignal(parts.ranked, ranker.Signal, request.Signals), Kept: parts.last, Cluster: request.Group, Now: request.Now,
		}}
		if columns = append(columns, col); ranker.Traits.ThenByNodeName {
			columns = append(columns, nodeNameColumn(col))
		}
	}
	slices.SortStableFunc(columns, func(a, b *column) int { return cmp.Compare(a.stage, b.stage) })
	return columns
}

// controllerRule returns what the pods' controller demands ahead of the policy, as a ranker with no name, or nil.
func controllerRule(request Request, parts *division) *policy.Ranker {
	if set := request.Group.CloneSet; set != nil {
		turns := newRevisionTurns(set, parts)
		return &policy.Ranker{Weight: 1, Traits: turns.Traits(), Dependent: turns}
	}
	if owner := request.Group.Owner; owner != nil && owner.MinReadySeconds > 0 {
		return &policy.Ranker{Weight: 1, Independent: unavailableFirst{request.Group}}
	}
	return nil
}

func (c *contest) classify(fineValues []float64) {
	for i, col := range c.columns {
		if !c.tells[i] {
			continue
		}
		for pod, value := range col.values {
			fact := math.Float64bits(value)
			if col == c.fine {
				rank, _ := slices.BinarySearch(fineValues, value)
				c.level[pod] = uint32(len(fineValues) - 1 - rank)
				if value != abstained {
					fact = 0
				}
			}
			c.fixedClass[pod] = c.fixedClass[pod].With(fact)
		}
	}
}

func withSignal(pods []rankers.Candidate, signal *policy.Signal, signals Signals) []rankers.Candidate {
	if signal == nil || signals == nil {
		return pods
	}
	read := signals(signal)
	if read == nil {
		return pods
	}
	pods = slices.Clone(pods)
	for i := range pods {
		pods[i].Signal, pods[i].HasSignal = read(pods[i].Pod)
	}
	return pods
}
