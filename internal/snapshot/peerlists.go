package snapshot

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-scheduler/framework"

	"github.com/downrank/downrank/rankers"
)

// peerLists are the answers of rankers.Cluster. They grow with the cluster, and only custom rankers
// read them, so they are copied only for a policy that has one.
type peerLists struct {
	// selected is by termID.
	selected   map[string][]rankers.Candidate
	selecting  map[*rankers.Shape][]rankers.Candidate
	namespaces map[string]labels.Set
}

// listPeers needs the read lock.
func (s *Snapshot) listPeers() {
	s.lists = peerLists{map[string][]rankers.Candidate{}, map[*rankers.Shape][]rankers.Candidate{}, map[string]labels.Set{}}
	withNamespaces := func(pods []rankers.Candidate) []rankers.Candidate {
		for _, shape := range shapesOf(pods) {
			s.lists.namespaces[shape.Namespace] = s.index.namespaceLabels(shape.Namespace)
		}
		return pods
	}
	listed := sets.New[*rule]()
	for _, shape := range shapesOf(s.Members) {
		s.lists.selecting[shape] = withNamespaces(s.readSelecting(shape))
		for _, r := range s.index.shapes[shape].rules {
			if !listed.Has(r) {
				listed.Insert(r)
				s.lists.selected[termID(r.term())] = withNamespaces(s.readyPeers(s.index.selectedBy(r.term())))
			}
		}
	}
}

func (s *Snapshot) readSelecting(target *rankers.Shape) []rankers.Candidate {
	holders := sets.New[*rankers.Shape]()
	for _, r := range s.index.rulesSelecting(target) {
		if r.affinity != nil {
			holders.Insert(r.holders...)
		}
	}
	return s.readyPeers(holders.UnsortedList())
}

func (s *Snapshot) readyPeers(shapes []*rankers.Shape) []rankers.Candidate {
	own := &rankers.Shape{Namespace: s.Key.Namespace, Owner: s.Key.Owner}
	var pods []rankers.Candidate
	for _, shape := range shapes {
		if !s.index.sameWorkload(shape, own) {
			pods = s.index.appendPods(pods, shape, (*rankers.Pod).Serving)
		}
	}
	return pods
}

// SelectedBy implements rankers.Cluster.
func (s *Snapshot) SelectedBy(term *framework.AffinityTerm) []rankers.Candidate {
	return slices.Clone(remember(s, &s.lists.selected, termID(term), func() []rankers.Candidate { return s.readyPeers(s.index.selectedBy(term)) }))
}

// Selecting implements rankers.Cluster.
func (s *Snapshot) Selecting(shape *rankers.Shape) []rankers.Candidate {
	return slices.Clone(remember(s, &s.lists.selecting, shape, func() []rankers.Candidate { return s.readSelecting(shape) }))
}

// NamespaceLabels implements rankers.Cluster.
func (s *Snapshot) NamespaceLabels(namespace string) labels.Set {
	if namespace == s.Key.Namespace {
		return s.LabelsOfNamespace
	}
	return remember(s, &s.lists.namespaces, namespace, func() labels.Set { return s.index.namespaceLabels(namespace) })
}
