package costwriter

import (
	"github.com/downrank/downrank/internal/snapshot"
)

const (
	mostInFlight             = 32
	mostInFlightPerNamespace = 8
)

// shares decides whose write is next: evenly among namespaces, and evenly among the groups of each. A
// group's writes go one at a time, since their order matters.
type shares struct {
	namespaces *fairQueue[string]
	byName     map[string]*namespaceShare
	inFlight   int
}

type namespaceShare struct {
	groups   *fairQueue[snapshot.GroupKey]
	inFlight int
	// failing is true after a write that failed. An admission webhook that hangs then holds one request, not eight.
	failing bool
}

func newShares() *shares {
	return &shares{namespaces: newFairQueue[string](), byName: map[string]*namespaceShare{}}
}

// setReady says that a group has a write to send, and none in flight.
func (s *shares) setReady(group snapshot.GroupKey, lead int64) {
	if s.byName[group.Namespace] == nil {
		s.byName[group.Namespace] = &namespaceShare{groups: newFairQueue[snapshot.GroupKey]()}
	}
	s.byName[group.Namespace].groups.setReady(group, lead)
	s.refresh(group.Namespace)
}

func (s *shares) setIdle(group snapshot.GroupKey) {
	if namespace := s.byName[group.Namespace]; namespace != nil {
		namespace.groups.setIdle(group)
		s.refresh(group.Namespace)
	}
}

func (s *shares) forget(group snapshot.GroupKey) {
	if namespace := s.byName[group.Namespace]; namespace != nil {
		namespace.groups.forget(group)
		s.refresh(group.Namespace)
	}
}

// refresh gives a namespace the lead of the group that it would serve.
func (s *shares) refresh(name string) {
	namespace := s.byName[name]
	limit := mostInFlightPerNamespace
	if namespace.failing {
		limit = 1
	}
	if group := namespace.groups.next(); group != nil && namespace.inFlight < limit {
		s.namespaces.setReady(name, group.lead)
	} else {
		s.namespaces.setIdle(name)
	}
}

// next returns the group whose write is due.
func (s *shares) next() (group snapshot.GroupKey, ok bool) {
	namespace := s.namespaces.next()
	if namespace == nil || s.inFlight == mostInFlight {
		return snapshot.GroupKey{}, false
	}
	return s.byName[namespace.key].groups.next().key, true
}

// begin counts a write for the group that next returned.
func (s *shares) begin(group snapshot.GroupKey) {
	namespace := s.byName[group.Namespace]
	s.namespaces.charge(s.namespaces.next())
	namespace.groups.charge(namespace.groups.next())
	s.inFlight++
	namespace.inFlight++
	s.refresh(group.Namespace)
}

func (s *shares) end(group snapshot.GroupKey, failed bool) {
	namespace := s.byName[group.Namespace]
	s.inFlight--
	namespace.inFlight--
	namespace.failing = failed
	s.refresh(group.Namespace)
}

// atRest reports whether nothing is in flight or waiting.
func (s *shares) atRest() bool { return s.inFlight == 0 && s.namespaces.next() == nil }
