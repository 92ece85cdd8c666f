package snapshot

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/rankers"
)

// Changes that no ranker declares, in the bits that rankers.Input leaves free.
const (
	// Membership is any change that re-plans a group whatever its profile reads.
	Membership rankers.Input = 1 << (31 - iota)
	// Domains says that the nodes changed, and with them perhaps the domains that a plan counted.
	Domains
	// PodAnnotations is a change to an annotation that a ranker named.
	PodAnnotations
)

// Listener hears what a change to the index means. It is called with no lock held.
type Listener interface {
	// GroupChanged says that an input of the group changed.
	GroupChanged(group GroupKey, input rankers.Input)
	// NodesChanged says that a node came, went or changed its labels or taints.
	NodesChanged()
	// CostTampered says that someone else changed or removed a cost of Downrank's.
	CostTampered(pod *rankers.Pod)
}

// Index holds the records of one cluster. It is safe for concurrent use.
type Index struct {
	listener Listener

	mutex      sync.RWMutex
	pods       map[types.NamespacedName]podSlot
	writes     map[types.NamespacedName]ownWrite
	shapes     map[*rankers.Shape]*shapeEntry
	byOwner    multimap[OwnerKey, *rankers.Shape]
	byNode     multimap[string, *rankers.Shape]
	byLabel    multimap[labelKey, *rankers.Shape]
	bySelector multimap[labelKey, *rankers.Shape]
	nodes      map[string]*rankers.Node
	owners     map[OwnerKey]*Owner
	children   multimap[OwnerKey, OwnerKey]
	namespaces map[string]labels.Set

	domainsMutex sync.Mutex
	domains      map[string][]string
}

// NewIndex returns an empty index. The listener may be nil.
func NewIndex(listener Listener) *Index {
	return &Index{
		listener:   listener,
		pods:       map[types.NamespacedName]podSlot{},
		writes:     map[types.NamespacedName]ownWrite{},
		shapes:     map[*rankers.Shape]*shapeEntry{},
		byOwner:    multimap[OwnerKey, *rankers.Shape]{},
		byNode:     multimap[string, *rankers.Shape]{},
		byLabel:    multimap[labelKey, *rankers.Shape]{},
		bySelector: multimap[labelKey, *rankers.Shape]{},
		nodes:      map[string]*rankers.Node{},
		owners:     map[OwnerKey]*Owner{},
		children:   multimap[OwnerKey, OwnerKey]{},
		namespaces: map[string]labels.Set{},
		domains:    map[string][]string{},
	}
}

// effects gathers what one update means, to be told once the lock is released.
type effects struct {
	// silent spares the search for affected groups when nobody listens.
	silent   bool
	groups   []groupChange
	nodes    bool
	tampered *rankers.Pod
}

type groupChange struct {
	group GroupKey
	input rankers.Input
}

func (e *effects) touch(shape *rankers.Shape, input rankers.Input) {
	if input != 0 && !e.silent {
		e.groups = append(e.groups, groupChange{GroupOf(shape), input})
	}
}

func (x *Index) update(change func(*effects)) {
	caused := effects{silent: x.listener == nil}
	x.mutex.Lock()
	change(&caused)
	x.mutex.Unlock()
	if caused.silent {
		return
	}
	if caused.tampered != nil {
		x.listener.CostTampered(caused.tampered)
	}
	for _, changed := range caused.groups {
		x.listener.GroupChanged(changed.group, changed.input)
	}
	if caused.nodes {
		x.listener.NodesChanged()
	}
}

// SetNamespace records a namespace's labels.
func (x *Index) SetNamespace(name string, current labels.Set) {
	x.update(func(caused *effects) {
		if maps.Equal(x.namespaceLabels(name), current) {
			return
		}
		touchAll := func() {
			for _, shape := range x.byLabel[labelKey{namespace: name}] {
				caused.touch(shape, rankers.NamespaceLabels)
				x.touchPeers(caused, shape)
			}
		}
		touchAll()
		x.namespaces[name] = current
		touchAll()
	})
}

// DeleteNamespace forgets a namespace's labels.
func (x *Index) DeleteNamespace(name string) {
	x.update(func(*effects) { delete(x.namespaces, name) })
}

// NamespaceNames lists the namespaces whose labels are recorded.
func (x *Index) NamespaceNames() []types.NamespacedName {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	var names []types.NamespacedName
	for name := range x.namespaces {
		names = append(names, types.NamespacedName{Name: name})
	}
	return names
}

func (x *Index) namespaceLabels(name string) labels.Set {
	if known, present := x.namespaces[name]; present {
		return known
	}
	// The API server puts this label on every namespace.
	return labels.Set{"kubernetes.io/metadata.name": name}
}

// multimap keeps short lists, which take far less memory than sets. A value may be listed twice.
type multimap[K, V comparable] map[K][]V

func (m multimap[K, V]) add(key K, value V) { m[key] = append(m[key], value) }

func (m multimap[K, V]) remove(key K, value V) {
	values := m[key]
	at := slices.Index(values, value)
	switch {
	case at < 0:
	case len(values) == 1:
		delete(m, key)
	default:
		m[key] = swapDelete(values, at)
	}
}

func swapDelete[V any](values []V, at int) []V {
	last := len(values) - 1
	values[at] = values[last]
	clear(values[last:])
	return values[:last]
}
