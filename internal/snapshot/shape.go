package snapshot

import (
	"cmp"
	"crypto/sha256"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/rankers"
)

type digest [sha256.Size]byte

// pool hands out one value per digest, for as long as anything uses it.
type pool[T any] struct {
	mutex  sync.Mutex
	values map[digest]weak.Pointer[T]
}

func (p *pool[T]) get(key digest, build func() *T) *T {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if value := p.values[key].Value(); value != nil {
		return value
	}
	if p.values == nil {
		p.values = map[digest]weak.Pointer[T]{}
	}
	value := build()
	p.values[key] = weak.Make(value)
	runtime.AddCleanup(value, p.forget, key)
	return value
}

func (p *pool[T]) forget(key digest) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.values[key].Value() == nil {
		delete(p.values, key)
	}
}

func (p *pool[T]) each(visit func(*T)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, pointer := range p.values {
		if value := pointer.Value(); value != nil {
			visit(value)
		}
	}
}

type sharedParts struct {
	shapes     pool[rankers.Shape]
	placements pool[rankers.Placement]

	ignoresEmptySelectors atomic.Bool

	mutex    sync.Mutex
	versions map[schema.GroupKind]string
}

// ownerOf gives each kind one API version, or the pods that a controller made before and after its
// upgrade would be two groups.
func (s *sharedParts) ownerOf(pod *corev1.Pod) rankers.Owner {
	owner := controllerOf(pod)
	kind := GroupKey{Owner: owner}.OwnerKey().GroupKind
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.versions == nil {
		s.versions = map[schema.GroupKind]string{}
	}
	s.versions[kind] = cmp.Or(s.versions[kind], owner.APIVersion)
	owner.APIVersion = s.versions[kind]
	return owner
}

func (s *sharedParts) shape(pod *corev1.Pod) *rankers.Shape {
	shape := rankers.Shape{
		Namespace:         pod.Namespace,
		Owner:             s.ownerOf(pod),
		Labels:            pod.Labels,
		Priority:          podinfo.Priority(pod),
		PriorityClassName: pod.Spec.PriorityClassName,
		Profile:           pod.Annotations[v1alpha1.ProfileAnnotation],
		HostNetwork:       pod.Spec.HostNetwork,
		NodeBound:         podinfo.IsStatic(pod) || podinfo.IsDaemon(pod),
		PinsNode:          pinsNode(pod),
	}
	rules := rulesOf(pod, shape.NodeBound)
	rulesKey := digestOf(&rules, pod.Namespace)
	key := digestOf(&metav1.LabelSelector{MatchLabels: pod.Labels}, string(rulesKey[:]),
		shape.Owner.APIVersion, shape.Owner.Kind, shape.Owner.Name, string(shape.Owner.UID),
		strconv.Itoa(int(shape.Priority)), shape.PriorityClassName, shape.Profile,
		strconv.FormatBool(shape.HostNetwork), strconv.FormatBool(shape.NodeBound), strconv.FormatBool(shape.PinsNode))
	return s.shapes.get(key, func() *rankers.Shape {
		kept := shape
		kept.Namespace = intern(kept.Namespace)
		kept.Placement = s.placements.get(rulesKey, func() *rankers.Placement {
			placement := compile(kept.Namespace, &rules)
			if s.ignoresEmptySelectors.Load() {
				ignoreEmptySelectors(placement)
			}
			return placement
		})
		return &kept
	})
}

type protoMessage interface{ Marshal() ([]byte, error) }

// digestOf relies on Kubernetes' protobuf encoding, which sorts map keys.
func digestOf(message protoMessage, fields ...string) digest {
	encoded, err := message.Marshal()
	if err != nil {
		panic("snapshot: a decoded object does not encode: " + err.Error())
	}
	buffer := make([]byte, 0, 1024)
	for _, field := range fields {
		buffer = append(append(strconv.AppendInt(buffer, int64(len(field)), 10), ':'), field...)
	}
	return sha256.Sum256(append(buffer, encoded...))
}

func pinsNode(pod *corev1.Pod) bool {
	// Karpenter also takes a duration here, which counts as lasting.
	doNotDisrupt := pod.Annotations["karpenter.sh/do-not-disrupt"]
	safeToEvict := pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"]
	return doNotDisrupt != "" && doNotDisrupt != "false" ||
		pod.Annotations["karpenter.sh/do-not-evict"] == "true" ||
		safeToEvict == "false" || safeToEvict == "on-completion"
}
