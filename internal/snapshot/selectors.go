package snapshot

import (
	"hash/maphash"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/kube-scheduler/framework"

	"github.com/downrank/downrank/rankers"
)

// labelKey is a hash of a label in a namespace, which takes a sixth of the room of its strings. What is
// found under one is always checked against the selector, so a collision would only cost time.
type labelKey uint64

// anyNamespace stands for the namespaces of a term with a namespace selector.
const anyNamespace = ""

var hashSeed = maphash.MakeSeed()

// labelKeyOf with no key and value stands for all pods of the namespace.
func labelKeyOf(namespace, key, value string) labelKey {
	return labelKey(maphash.Comparable(hashSeed, [3]string{namespace, key, value}))
}

func selectsNamespaces(term *framework.AffinityTerm) bool {
	_, selects := term.NamespaceSelector.Requirements()
	return selects
}

func namesValues(requirement labels.Requirement) bool {
	operator := requirement.Operator()
	return operator == selection.Equals || operator == selection.DoubleEquals || operator == selection.In
}

// indexKeysOf files all shapes under the label keys by which the term selects. Most labels are in no
// selector, and would only take memory.
func (x *Index) indexKeysOf(term *framework.AffinityTerm) {
	requirements, _ := term.Selector.Requirements()
	for _, requirement := range requirements {
		key := requirement.Key()
		if !namesValues(requirement) || x.indexedKeys.Has(key) {
			continue
		}
		x.indexedKeys.Insert(key)
		for shape := range x.shapes {
			if value, present := shape.Labels[key]; present {
				x.byLabel.add(labelKeyOf(shape.Namespace, key, value), shape)
			}
		}
	}
}

// narrowest returns the label key and values of the selector's requirement that the fewest shapes of
// the namespace meet. The key is empty if no requirement names the values that a pod must have.
func (x *Index) narrowest(requirements labels.Requirements, namespace string) (key string, values []string) {
	fewest := math.MaxInt
	for _, requirement := range requirements {
		if !namesValues(requirement) || !x.indexedKeys.Has(requirement.Key()) {
			continue
		}
		wanted := slices.Compact(slices.Sorted(slices.Values(requirement.ValuesUnsorted())))
		shapes := 0
		for _, value := range wanted {
			shapes += len(x.byLabel[labelKeyOf(namespace, requirement.Key(), value)])
		}
		if shapes < fewest {
			key, values, fewest = requirement.Key(), wanted, shapes
		}
	}
	return key, values
}

// selectedBy returns the shapes that the term selects.
func (x *Index) selectedBy(term *framework.AffinityTerm) []*rankers.Shape {
	requirements, selectable := term.Selector.Requirements()
	if !selectable {
		return nil
	}
	namespaces := maps.Keys(term.Namespaces)
	if selectsNamespaces(term) {
		namespaces = maps.Keys(x.byNamespace)
	}
	var selected []*rankers.Shape
	for namespace := range namespaces {
		shapes := x.byNamespace[namespace]
		if key, values := x.narrowest(requirements, namespace); key != "" {
			shapes = nil
			for _, value := range values {
				shapes = append(shapes, x.byLabel[labelKeyOf(namespace, key, value)]...)
			}
		}
		for _, shape := range shapes {
			if shape.SelectedBy(term, x.namespaceLabels(shape.Namespace)) {
				selected = append(selected, shape)
			}
		}
	}
	return selected
}

// anchorsOf returns the keys under which to file a term of a pod in that namespace. Each shape that the
// term selects has exactly one of them.
func (x *Index) anchorsOf(term *framework.AffinityTerm, home string) []labelKey {
	requirements, selectable := term.Selector.Requirements()
	if !selectable {
		return nil
	}
	namespaces := term.Namespaces.UnsortedList()
	if selectsNamespaces(term) {
		namespaces = []string{anyNamespace}
	}
	key, values := x.narrowest(requirements, home)
	if key == "" {
		values = []string{""}
	}
	anchors := make([]labelKey, 0, len(namespaces)*len(values))
	for _, namespace := range namespaces {
		for _, value := range values {
			anchors = append(anchors, labelKeyOf(namespace, key, value))
		}
	}
	return anchors
}

// rulesSelecting returns the rules that select the shape, those of its own workload included.
func (x *Index) rulesSelecting(shape *rankers.Shape) []*rule {
	var found []*rule
	namespaceLabels := x.namespaceLabels(shape.Namespace)
	search := func(key, value string) {
		for _, namespace := range [...]string{shape.Namespace, anyNamespace} {
			for _, r := range x.byAnchor[labelKeyOf(namespace, key, value)] {
				if shape.SelectedBy(r.term(), namespaceLabels) {
					found = append(found, r)
				}
			}
		}
	}
	search("", "")
	for key, value := range shape.Labels {
		search(key, value)
	}
	return found
}

func (x *Index) linkShape(shape *rankers.Shape) *shapeEntry {
	x.byOwner.add(GroupOf(shape).ownerID(), shape)
	x.byNamespace.add(shape.Namespace, shape)
	for key, value := range shape.Labels {
		if x.indexedKeys.Has(key) {
			x.byLabel.add(labelKeyOf(shape.Namespace, key, value), shape)
		}
	}
	entry := &shapeEntry{}
	x.shapes[shape] = entry
	entry.rules = x.holdRules(shape)
	return entry
}

func (x *Index) unlinkShape(shape *rankers.Shape) {
	x.byOwner.remove(GroupOf(shape).ownerID(), shape)
	x.byNamespace.remove(shape.Namespace, shape)
	for key, value := range shape.Labels {
		x.byLabel.remove(labelKeyOf(shape.Namespace, key, value), shape)
	}
	x.releaseRules(shape)
	delete(x.shapes, shape)
}
