package planner

import (
	"slices"

	"github.com/downrank/downrank/rankers"
)

// member is a pod with its level above it, so that members sort by level and then by the tie order.
type member uint64

func (m member) pod() int { return int(m & (1<<32 - 1)) }

func (m member) withPod(pod int) member { return m&^(1<<32-1) | member(pod) }

// class holds the remaining pods that differ in the fine column at most.
type class struct {
	members []member
	// at is the class's index in field.live.
	at int
	// values is scratch space, with one for each judge of the tier in hand.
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

// judge is a column in one simulated scale-down.
type judge struct {
	*column
	// simulation is nil for an independent ranker, and for a dependent one that abstains.
	simulation rankers.Simulation
}

func (j judge) value(pod int) float64 {
	if j.simulation != nil {
		return j.turn(j.simulation.Value(pod))
	}
	return j.values[pod]
}

// field is the pods that remain in one simulated scale-down, in classes.
type field struct {
	*contest
	// judges has one entry per column. tiers holds only those that can tell pods apart.
	judges      []judge
	tiers       [][]judge
	simulations []rankers.Simulation
	classOf     []*class
	classes     map[rankers.Class]*class
	live        []*class
	best        []*class
	moved       []int
	noteMoved   func(pod int)
}

func (c *contest) start() *field {
	f := &field{contest: c, classOf: make([]*class, len(c.pods)), classes: map[rankers.Class]*class{}}
	f.noteMoved = func(pod int) {
		if f.classOf[pod] != nil {
			f.moved = append(f.moved, pod)
		}
	}
	for i, col := range c.columns {
		j := judge{column: col}
		if col.Dependent != nil {
			if j.simulation = col.Dependent.Start(&col.group); j.simulation != nil {
				f.simulations = append(f.simulations, j.simulation)
			}
		}
		f.judges = append(f.judges, j)
		if j.simulation == nil && !c.tells[i] {
			continue
		}
		if len(f.tiers) == 0 || f.tiers[len(f.tiers)-1][0].stage != col.stage {
			f.tiers = append(f.tiers, nil)
		}
		f.tiers[len(f.tiers)-1] = append(f.tiers[len(f.tiers)-1], j)
	}
	for pod := range c.pods {
		joined := f.classFor(pod)
		joined.members, f.classOf[pod] = append(joined.members, f.memberOf(pod)), joined
		if len(joined.members) == 1 {
			f.revive(joined)
		}
	}
	for _, each := range f.live {
		slices.Sort(each.members)
	}
	return f
}

func (f *field) memberOf(pod int) member { return member(f.level[pod])<<32 | member(pod) }

func (f *field) classFor(pod int) *class {
	key := f.fixedClass[pod]
	for _, simulation := range f.simulations {
		key = key.With(uint64(simulation.Class(pod)))
	}
	found := f.classes[key]
	if found == nil {
		found = &class{values: make([]float64, len(f.columns))}
		f.classes[key] = found
	}
	return found
}

func (f *field) revive(c *class) {
	c.at = len(f.live)
	f.live = append(f.live, c)
}

func (f *field) leave(pod int) {
	c := f.classOf[pod]
	f.classOf[pod] = nil
	at, _ := slices.BinarySearch(c.members, f.memberOf(pod))
	// Victims mostly come from the front, so shift whichever side is shorter.
	if at < len(c.members)/2 {
		copy(c.members[1:], c.members[:at])
		c.members = c.members[1:]
	} else {
		c.members = slices.Delete(c.members, at, at+1)
	}
	if len(c.members) == 0 {
		last := f.live[len(f.live)-1]
		f.live[c.at], last.at = last, c.at
		f.live = f.live[:len(f.live)-1]
	}
}

// remove deletes a pod in the simulation, and moves the pods whose class that changes.
func (f *field) remove(pod int) {
	f.leave(pod)
	f.moved = f.moved[:0]
	for _, simulation := range f.simulations {
		simulation.Remove(pod, f.noteMoved)
	}
	slices.Sort(f.moved)
	for _, other := range slices.Compact(f.moved) {
		joined := f.classFor(other)
		if joined == f.classOf[other] {
			continue
		}
		f.leave(other)
		at, _ := slices.BinarySearch(joined.members, f.memberOf(other))
		joined.members, f.classOf[other] = slices.Insert(joined.members, at, f.memberOf(other)), joined
		if len(joined.members) == 1 {
			f.revive(joined)
		}
	}
}
