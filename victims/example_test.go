package victims_test

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/downrank/downrank/victims"
)

func readyPod(name, cost string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.PodDeletionCost: cost}},
		Spec:       corev1.PodSpec{NodeName: "node-1"},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
}

func ExamplePick() {
	pods := []*corev1.Pod{readyPod("busy", "700000"), readyPod("idle", "300000"), readyPod("warm", "500000")}
	picked, err := victims.Pick(pods, 2)
	if err != nil {
		panic(err)
	}
	for _, pod := range picked {
		fmt.Println(pod.Name)
	}
	// Output:
	// idle
	// warm
}

func ExampleRetryIfStale() {
	pods := []*corev1.Pod{readyPod("a", "1"), readyPod("b", "2")}
	wantedSince := time.Now()
	_, err := victims.Pick(pods, 1, victims.FromPodGroupCost(nil), victims.RetryIfStale(wantedSince, time.Minute))
	if stale, ok := errors.AsType[*victims.StaleError](err); ok {
		fmt.Println("requeue after", stale.RetryAfter, "as", stale.Reason)
	}
	// Output: requeue after 1s as there is no PodGroupCost
}
