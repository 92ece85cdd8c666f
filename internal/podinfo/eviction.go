package podinfo

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	safeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	// DoNotDisrupt is Karpenter's annotation, for pods and for nodes.
	DoNotDisrupt = "karpenter.sh/do-not-disrupt"

	forever = time.Duration(math.MaxInt64)
)

// PinsNode reports whether the pod has an annotation against its eviction that an autoscaler heeds.
func PinsNode(pod *corev1.Pod) bool {
	return BlocksKarpenterFor(pod) > 0 || unsafeToEvict(pod) && BlocksClusterAutoscaler(pod)
}

func unsafeToEvict(pod *corev1.Pod) bool {
	return pod.Annotations[safeToEvict] == "false" || pod.Annotations[safeToEvict] == "on-completion"
}

// BlocksClusterAutoscaler follows its drainability rules, in their order, but for those that read disruption budgets.
func BlocksClusterAutoscaler(pod *corev1.Pod) bool {
	if IsStatic(pod) || IsDaemon(pod) || pod.Annotations[safeToEvict] == "true" {
		return false
	}
	exempt := strings.Split(pod.Annotations[safeToEvictVolumes], ",")
	return unsafeToEvict(pod) || metav1.GetControllerOfNoCopy(pod) == nil || slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		local := volume.HostPath != nil || volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
		return local && !slices.Contains(exempt, volume.Name)
	})
}

// BlocksKarpenterFor is how long from its start the pod is protected. Karpenter ignores a malformed
// value, and heeds a DaemonSet's pod like any other.
func BlocksKarpenterFor(pod *corev1.Pod) time.Duration {
	value := pod.Annotations[DoNotDisrupt]
	// Releases before 1.0 read the second.
	if value == "true" || pod.Annotations["karpenter.sh/do-not-evict"] == "true" {
		return forever
	}
	if value == "" {
		return 0
	}
	lasts, _ := time.ParseDuration(value)
	return max(0, lasts)
}
