package planner

import (
	"math"

	"k8s.io/kube-scheduler/framework"
)

const maxScore = float64(framework.MaxScore)

// scale maps one ranker's oriented values to 0..MaxScore.
type scale struct {
	low, high float64
	// someAbstain is true if the ranker has no value for one of the pods compared.
	someAbstain bool
}

func emptyScale() scale { return scale{low: math.Inf(1), high: math.Inf(-1)} }

func (s *scale) include(value float64) {
	if value == abstained {
		s.someAbstain = true
		return
	}
	if value < s.low {
		s.low = value
	}
	if value > s.high {
		s.high = value
	}
}

func (s scale) varies() bool { return s.low < s.high || s.someAbstain && s.low == s.high }

// fixedFor replaces the observed range with the ranker's threshold, if it has one.
func (s scale) fixedFor(c *plugin) scale {
	switch {
	case c.Threshold == 0:
	case c.Traits.LowestFirst:
		s.low, s.high = -c.Threshold, 0
	default:
		s.low, s.high = 0, c.Threshold
	}
	return s
}

// normalise gives 0 to a pod with no value, and keeps it behind pods that all have the same one.
func (s scale) normalise(value float64) float64 {
	switch {
	case value == abstained:
		return 0
	case s.low < s.high:
		// Only a negative value under a threshold lies outside the scale.
		return maxScore * max(0, min(1, (value-s.low)/(s.high-s.low)))
	case s.someAbstain:
		return maxScore
	}
	return 0
}

// observe stores each class's value in its values[slot], and returns the range over all their pods.
func (s *scaleDown) observe(ranker scorer, slot int, classes []*class) scale {
	observed := emptyScale()
	for _, c := range classes {
		c.values[slot] = ranker.value(c.first())
		observed.include(c.values[slot])
		if ranker.plugin == s.sortedBy {
			observed.include(ranker.values[c.members[len(c.members)-1].pod()])
		}
	}
	return observed
}

// bestVictims returns the classes whose first pods tie for deletion now. The next call reuses the slice.
func (s *scaleDown) bestVictims() []*class {
	s.best = s.narrowByAll(s.tiers, append(s.best[:0], s.active...))
	return s.best
}

// acceptableVictims adds to the best classes those that only an assumed preference keeps from being so.
func (s *scaleDown) acceptableVictims(best []*class) []*class {
	if s.relaxedTiers == nil {
		return best
	}
	s.acceptable = append(s.narrowByAll(s.relaxedTiers, append(s.acceptable[:0], s.active...)), best...)
	return s.acceptable
}

func (s *scaleDown) narrowByAll(tiers [][]scorer, classes []*class) []*class {
	for _, tier := range tiers {
		if len(classes) == 1 {
			break
		}
		classes = s.narrow(tier, classes)
	}
	return classes
}

// narrow keeps the classes with the tier's highest score.
func (s *scaleDown) narrow(tier []scorer, classes []*class) []*class {
	for _, c := range classes {
		c.score = 0
	}
	varying, lastVarying := 0, 0
	for slot, ranker := range tier {
		observed := s.observe(ranker, slot, classes)
		if !observed.varies() {
			continue
		}
		varying, lastVarying = varying+1, slot
		if len(tier) > 1 {
			observed = observed.fixedFor(ranker.plugin)
			for _, c := range classes {
				c.score += ranker.Weight * observed.normalise(c.values[slot])
			}
		}
	}
	if varying > 1 {
		classes = keepHighest(classes, func(c *class) float64 { return c.score })
		varying, lastVarying = differing(classes, len(tier))
	}
	// Where one ranker alone differs its values decide, so that rounding cannot merge them.
	if varying == 1 {
		classes = keepHighest(classes, func(c *class) float64 { return c.values[lastVarying] })
	}
	return classes
}

// differing counts the slots in which the classes' values are not all equal, and returns the last.
func differing(classes []*class, slots int) (count, last int) {
	for slot := range slots {
		for _, c := range classes[1:] {
			if c.values[slot] != classes[0].values[slot] {
				count, last = count+1, slot
				break
			}
		}
	}
	return count, last
}

func keepHighest(classes []*class, value func(*class) float64) []*class {
	kept, highest := classes[:1], value(classes[0])
	for _, c := range classes[1:] {
		switch v := value(c); {
		case v > highest:
			kept, highest = append(kept[:0], c), v
		case v == highest:
			kept = append(kept, c)
		}
	}
	return kept
}
