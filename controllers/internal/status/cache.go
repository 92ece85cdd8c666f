package status

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// published is the compact record of a PodGroupCost.
type published struct {
	name            types.NamespacedName
	group           snapshot.GroupKey
	uid             types.UID
	resourceVersion string
	generation      int64
	conditions      []metav1.Condition
	digest          [sha256.Size]byte
}

func publishedOf(object *v1alpha1.PodGroupCost) *published {
	record := &published{
		name: types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, group: snapshot.GroupKey{Namespace: object.Namespace},
		uid: object.UID, resourceVersion: object.ResourceVersion, generation: object.Generation,
		conditions: object.Status.Conditions, digest: digestOf(object.Status),
	}
	if len(object.OwnerReferences) > 0 {
		owner := object.OwnerReferences[0]
		record.group.Owner = rankers.Owner{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}
	}
	return record
}

// digestOf leaves out what is filled in only when a status is written.
func digestOf(status v1alpha1.PodGroupCostStatus) [sha256.Size]byte {
	status.ObservedGeneration, status.Conditions = 0, slices.Clone(status.Conditions)
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime, status.Conditions[i].ObservedGeneration = metav1.Time{}, 0
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		panic("controllers: a status does not encode: " + err.Error())
	}
	return sha256.Sum256(encoded)
}

type statusCache struct {
	mutex   sync.Mutex
	records map[types.NamespacedName]*published
}

func (c *statusCache) get(name types.NamespacedName) *published {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.records[name]
}

// swap stores a record, or with nil removes it, and returns the one before.
func (c *statusCache) swap(name types.NamespacedName, record *published) *published {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	old := c.records[name]
	switch {
	case record == nil:
		delete(c.records, name)
	case old != nil && old.uid == record.uid && snapshot.OlderVersion(record.resourceVersion, old.resourceVersion):
		return record
	default:
		c.records[name] = record
	}
	return old
}

func (c *statusCache) names(namespace string) (names []types.NamespacedName) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for name := range c.records {
		if namespace == "" || name.Namespace == namespace {
			names = append(names, name)
		}
	}
	return names
}
