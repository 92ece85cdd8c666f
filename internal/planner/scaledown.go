package planner

import (
	"slices"

	"github.com/downrank/downrank/rankers"
)

// member is a pod with its sortRank above it, so that members sort by that and then by the tie order.
type member uint64

func (m member) pod() int { return int(m & (1<<32 - 1)) }

func (m member) withPod(pod int) member { return m&^(1<<32-1) | member(pod) }

// class holds the remaining pods that differ in the sorting plugin at most.
type class struct {
	members []member
	// at is the class's index in scaleDown.active.
	at int
	// values is scratch space, with one for each scorer of the tier in hand.
	values []float64
	score  float64
}

// first returns the class's best victim that is earliest in the tie order.
func (c *class) first() int { return c.members[0].pod() }

// firstFrom returns the earliest of the class's best victims at or after a place in the tie order.
func (c *class) firstFrom(from int) (pod int, ok bool) {
	wanted := c.members[0].withPod(from)
	at, _ := slices.BinarySearch(c.members, wanted)
	if at == len(c.members) || c.members[at].withPod(from) != wanted {
		return 0, false
	}
	return c.members[at].pod(), true
}

// last returns the class's best victim that is latest in the tie order.
func (c *class) last() int {
	at, _ := slices.BinarySearch(c.members, c.members[0].withPod(1<<32-1))
	return c.members[at-1].pod()
}

// scorer is a plugin with its state in one simulated scale-down.
type scorer struct {
	*plugin
	// simulation is nil for an independent ranker, and for a dependent one that abstains.
	simulation rankers.Simulation
}

func (s scorer) value(pod int) float64 {
	if s.simulation != nil {
		return s.orient(s.simulation.Value(pod))
	}
	return s.values[pod]
}

// scaleDown is the pods that remain in one simulated scale-down, in classes.
type scaleDown struct {
	*ranking
	// scorers has one entry per plugin. tiers holds only those that can tell pods apart.
	scorers []scorer
	tiers   [][]scorer
	// relaxedTiers are the same with what is only assumed left out, or nil if nothing is.
	relaxedTiers [][]scorer
	simulations  []rankers.Simulation
	classOf      []*class
	classes      map[rankers.Class]*class
	active       []*class
	// best, acceptable and free are scratch space.
	best, acceptable, free []*class
	moved                  []int
	noteMoved              func(pod int)
}

func (r *ranking) start() *scaleDown {
	s := &scaleDown{ranking: r, classOf: make([]*class, len(r.pods)), classes: map[rankers.Class]*class{}}
	s.noteMoved = func(pod int) {
		if s.classOf[pod] != nil {
			s.moved = append(s.moved, pod)
		}
	}
	for i, p := range r.plugins {
		ranker := scorer{plugin: p}
		if p.Dependent != nil {
			ranker.simulation = p.Dependent.Start(&p.group)
			if ranker.simulation != nil {
				s.simulations = append(s.simulations, ranker.simulation)
			}
		}
		s.scorers = append(s.scorers, ranker)
		if ranker.simulation == nil && !r.varies[i] {
			continue
		}
		if len(s.tiers) == 0 || s.tiers[len(s.tiers)-1][0].stage != p.stage {
			s.tiers = append(s.tiers, nil)
		}
		s.tiers[len(s.tiers)-1] = append(s.tiers[len(s.tiers)-1], ranker)
	}
	s.relaxedTiers = relax(s.tiers)
	for pod := range r.pods {
		joined := s.classFor(pod)
		joined.members = append(joined.members, s.memberOf(pod))
		s.classOf[pod] = joined
		if len(joined.members) == 1 {
			s.activate(joined)
		}
	}
	for _, each := range s.active {
		slices.Sort(each.members)
	}
	return s
}

// relaxable is a Simulation with a preference that is worth having in a first plan and for a pod that
// must be written anyway, but is not worth a rewrite.
type relaxable interface {
	// Relaxed returns a view of the simulation whose values leave that out, or nil if they are the same.
	Relaxed() rankers.Simulation
}

func relax(tiers [][]scorer) [][]scorer {
	var relaxed [][]scorer
	found := false
	for _, tier := range tiers {
		tier = slices.Clone(tier)
		for i := range tier {
			if simulation, ok := tier[i].simulation.(relaxable); ok && simulation.Relaxed() != nil {
				tier[i].simulation, found = simulation.Relaxed(), true
			}
		}
		relaxed = append(relaxed, tier)
	}
	if !found {
		return nil
	}
	return relaxed
}

func (s *scaleDown) memberOf(pod int) member { return member(s.sortRank[pod])<<32 | member(pod) }

func (s *scaleDown) classFor(pod int) *class {
	key := s.fixedClass[pod]
	for _, simulation := range s.simulations {
		key = key.With(uint64(simulation.Class(pod)))
	}
	found := s.classes[key]
	if found == nil {
		found = &class{values: make([]float64, len(s.plugins))}
		s.classes[key] = found
	}
	return found
}

func (s *scaleDown) activate(c *class) {
	c.at = len(s.active)
	s.active = append(s.active, c)
}

func (s *scaleDown) leave(pod int) {
	c := s.classOf[pod]
	s.classOf[pod] = nil
	at, _ := slices.BinarySearch(c.members, s.memberOf(pod))
	// Victims mostly come from the front, so shift whichever side is shorter.
	if at < len(c.members)/2 {
		copy(c.members[1:], c.members[:at])
		c.members = c.members[1:]
	} else {
		c.members = slices.Delete(c.members, at, at+1)
	}
	if len(c.members) == 0 {
		last := s.active[len(s.active)-1]
		s.active[c.at], last.at = last, c.at
		s.active = s.active[:len(s.active)-1]
	}
}

// remove deletes a pod in the simulation, and moves the pods whose class that changes.
func (s *scaleDown) remove(pod int) {
	s.leave(pod)
	s.moved = s.moved[:0]
	for _, simulation := range s.simulations {
		simulation.Remove(pod, s.noteMoved)
	}
	slices.Sort(s.moved)
	for _, other := range slices.Compact(s.moved) {
		joined := s.classFor(other)
		if joined == s.classOf[other] {
			continue
		}
		s.leave(other)
		at, _ := slices.BinarySearch(joined.members, s.memberOf(other))
		joined.members = slices.Insert(joined.members, at, s.memberOf(other))
		s.classOf[other] = joined
		if len(joined.members) == 1 {
			s.activate(joined)
		}
	}
}
