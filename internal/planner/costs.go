package planner

import (
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"
)

const longestStep = 256

// costSpace is where a group's costs may lie: 1..ceiling, less the sorted costs that unready pods keep.
type costSpace struct {
	ceiling int32
	taken   []int32
}

// assign returns strictly rising costs for an order whose published costs are given, 0 for none.
// It keeps as many of those as it can, and marks the longest rise among them in inOrder.
func (s costSpace) assign(published []int32) (costs []int32, inOrder []bool) {
	// Numbering only the free costs lets the rest ignore the taken ones.
	slots := make([]int32, len(published))
	for i, cost := range published {
		if below, isTaken := slices.BinarySearch(s.taken, cost); cost != 0 && !isTaken {
			slots[i] = cost - int32(below)
		}
	}
	keepLongestRise(slots)
	inOrder = make([]bool, len(slots))
	for i, slot := range slots {
		inOrder[i] = slot != 0
	}
	fill(slots, s.ceiling-int32(len(s.taken)))
	for i, slot := range slots {
		slots[i] += int32(sort.Search(len(s.taken), func(j int) bool { return s.taken[j]-int32(j) > slot }))
	}
	s.avoidTies(published, slots)
	return slots, inOrder
}

// avoidTies moves a new cost off one that another pod has until it is rewritten, where there is room.
// The middle of a gap is often just that, and chance would order the two pods meanwhile.
func (s costSpace) avoidTies(published, costs []int32) {
	inUse := sets.New[int32]()
	for i, cost := range published {
		if cost != 0 && cost != costs[i] {
			inUse.Insert(cost)
		}
	}
	for i := range costs {
		if costs[i] == published[i] || !inUse.Has(costs[i]) {
			continue
		}
		limit := s.ceiling + 1
		if i+1 < len(costs) {
			limit = costs[i+1]
		}
		for free := costs[i] + 1; free < limit; free++ {
			if _, taken := slices.BinarySearch(s.taken, free); !taken && !inUse.Has(free) {
				costs[i] = free
				break
			}
		}
	}
}

// keepLongestRise zeroes all but a longest strictly rising subsequence of the non-zero values.
func keepLongestRise(values []int32) {
	var tails []int32 // tails[n] is where the rise of length n+1 with the lowest end value ends
	previous := make([]int32, len(values))
	for i, value := range values {
		if value == 0 {
			continue
		}
		length := len(tails)
		if length > 0 && values[tails[length-1]] >= value {
			length = sort.Search(length, func(n int) bool { return values[tails[n]] >= value })
		}
		previous[i] = -1
		if length > 0 {
			previous[i] = tails[length-1]
		}
		if length == len(tails) {
			tails = append(tails, 0)
		}
		tails[length] = int32(i)
	}
	keep := int32(-1)
	if len(tails) > 0 {
		keep = tails[len(tails)-1]
	}
	for i := len(values) - 1; i >= 0; i-- {
		if int32(i) == keep {
			keep = previous[i]
		} else {
			values[i] = 0
		}
	}
}

// fill gives each zero a value between its neighbours, within 1..ceiling.
func fill(values []int32, ceiling int32) {
	for from := 0; from < len(values); from++ {
		if values[from] != 0 {
			continue
		}
		run := window{values: values, ceiling: ceiling, from: from, to: from}
		run.widen(0)
		if run.spacing() < 1 {
			// Take in neighbours until there is room to spare, so that the same spot does not run out again soon.
			for reach := 1; run.spacing() < run.roomy() && !run.whole(); reach *= 2 {
				run.widen(reach)
			}
		}
		run.number()
		from = run.to - 1
	}
}

// window is the values[from:to] that get new numbers.
type window struct {
	values   []int32
	ceiling  int32
	from, to int
}

func (w *window) whole() bool { return w.from == 0 && w.to == len(w.values) }

func (w *window) widen(reach int) {
	w.from, w.to = max(0, w.from-reach), min(len(w.values), w.to+reach)
	for w.to < len(w.values) && w.values[w.to] == 0 {
		w.to++
	}
}

// bounds returns the numbers just outside the window.
func (w *window) bounds() (low, high int) {
	high = int(w.ceiling) + 1
	if w.from > 0 {
		low = int(w.values[w.from-1])
	}
	if w.to < len(w.values) {
		high = int(w.values[w.to])
	}
	return low, high
}

func (w *window) spacing() int {
	low, high := w.bounds()
	return (high - low) / (w.to - w.from + 1)
}

// roomy is the spacing that a renumbering aims for. At an end, where pods keep joining, it is wide.
func (w *window) roomy() int {
	if w.from == 0 || w.to == len(w.values) {
		return max(1, int(w.ceiling)/len(w.values)*3/4)
	}
	return w.step()
}

// step is the distance from a pod placed at either end to its neighbour. It shrinks for a large group,
// so that the room at an end lasts for several times the group's size.
func (w *window) step() int { return min(longestStep, max(1, int(w.ceiling)/(16*len(w.values)))) }

func (w *window) number() {
	low, high := w.bounds()
	gaps := w.to - w.from + 1
	switch {
	case w.whole():
		// The middle half leaves room at both ends.
		if quarter := high / 4; 2*quarter >= gaps {
			low, high = quarter, 3*quarter
		}
	case w.from == 0:
		low = max(low, high-w.step()*gaps)
	case w.to == len(w.values):
		high = min(high, low+w.step()*gaps)
	}
	for i := 1; i < gaps; i++ {
		w.values[w.from+i-1] = int32(low + (high-low)*i/gaps)
	}
}
