package main

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/internal/testenv/fixture"
)

const (
	groupSize          = 50
	podsPerNode        = 30
	groupsPerNamespace = 40
)

// population is a cluster of realistic pods in ReplicaSets of 50, with one that holds a twentieth of them all.
type population struct {
	pods  int
	nodes []*corev1.Node
	sets  []*appsv1.ReplicaSet
	// templates holds one pod of each set.
	templates []*corev1.Pod
}

func newPopulation(pods int, options ...fixture.PodOption) *population {
	p := &population{pods: pods, nodes: fixture.Grid(max(1, pods/podsPerNode/3))}
	for start := 0; start < pods; {
		size := groupSize
		if start == 0 {
			size = p.largest()
		}
		app, namespace := fmt.Sprint("app-", len(p.sets)), fmt.Sprint("team-", len(p.sets)/groupsPerNamespace)
		p.sets = append(p.sets, &appsv1.ReplicaSet{
			TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "ReplicaSet"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app, UID: types.UID("uid-" + app)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(size)), Selector: fixture.Selector(app), Template: fixture.Template(app, fixture.Realistic, fixture.HardZones)},
		})
		p.templates = append(p.templates, fixture.ReadyPod(app, app, "", append([]fixture.PodOption{fixture.In(namespace), fixture.Realistic, fixture.HardZones}, options...)...))
		start += size
	}
	return p
}

func (p *population) largest() int { return max(groupSize, p.pods/20/groupSize*groupSize) }

func (p *population) setOf(pod int) int {
	if pod < p.largest() {
		return 0
	}
	return 1 + (pod-p.largest())/groupSize
}

// pod returns a shallow copy of its set's template. Consecutive pods go round the zones.
func (p *population) pod(number int) *corev1.Pod {
	pod, perZone := *p.templates[p.setOf(number)], len(p.nodes)/3
	pod.Name, pod.UID = fmt.Sprintf("%s-7d4b9c6f58-%d", pod.Name, number), types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", number))
	pod.CreationTimestamp = metav1.NewTime(fixture.Epoch.Add(time.Duration(number) * time.Second))
	pod.Spec.NodeName = p.nodes[number%3*perZone+number/3%perZone].Name
	return &pod
}
