package costwriter

import (
	"cmp"

	"k8s.io/utils/third_party/forked/golang/btree"
)

// fairQueue shares writes evenly among its members, by start-time fair queueing: each member counts the
// writes that it got, and the lowest count goes next. A member that was away rejoins at the present
// count, so it can neither save up writes nor get rid of those it had.
//
// A member may ask for a lead, which lets it be that many writes ahead of the others and no more.
type fairQueue[K comparable] struct {
	members map[K]*member[K]
	ready   *btree.BTree[*member[K]]
	// present is the highest position that was served.
	present int64
	joined  uint64
}

type member[K comparable] struct {
	key    K
	served int64
	lead   int64
	// arrival settles ties.
	arrival uint64
}

func (m *member[K]) position() int64 { return m.served - m.lead }

func newFairQueue[K comparable]() *fairQueue[K] {
	return &fairQueue[K]{members: map[K]*member[K]{}, ready: btree.New(8, func(a, b *member[K]) bool {
		return cmp.Or(cmp.Compare(a.position(), b.position()), cmp.Compare(a.arrival, b.arrival)) < 0
	})}
}

// setReady says that the member could write now.
func (q *fairQueue[K]) setReady(key K, lead int64) {
	m := q.members[key]
	if m == nil {
		q.joined++
		m = &member[K]{key: key, arrival: q.joined}
		q.members[key] = m
	}
	q.ready.Delete(m)
	m.served, m.lead = max(m.served, q.present), lead
	q.ready.ReplaceOrInsert(m)
}

// setIdle says that it could not.
func (q *fairQueue[K]) setIdle(key K) {
	if m := q.members[key]; m != nil {
		q.ready.Delete(m)
	}
}

// next returns the member whose write is due, or nil.
func (q *fairQueue[K]) next() *member[K] {
	m, _ := q.ready.Min()
	return m
}

// charge counts a write, and leaves the member idle.
func (q *fairQueue[K]) charge(m *member[K]) {
	q.ready.Delete(m)
	q.present = max(q.present, m.position())
	m.served++
}

func (q *fairQueue[K]) forget(key K) {
	q.setIdle(key)
	delete(q.members, key)
}
