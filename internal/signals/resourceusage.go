package signals

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

func resourceUsage(settings *v1alpha1.ResourceUsageSource, access Access) func(context.Context, []*rankers.Pod) (samples, error) {
	unit := 1.0
	if settings.Resource == corev1.ResourceMemory {
		unit = 1 << 20
	}
	read := func(ctx context.Context, namespace string, pods map[string]*rankers.Pod, into samples) error {
		measured, err := access.PodMetrics(ctx, namespace)
		for i := range measured {
			pod := pods[measured[i].Name]
			for _, container := range measured[i].Containers {
				if usage, present := container.Usage[settings.Resource]; present && pod != nil && (settings.Container == "" || settings.Container == container.Name) {
					into[podKey(pod)] += usage.AsApproximateFloat64() / unit
				}
			}
		}
		return err
	}
	return func(ctx context.Context, pods []*rankers.Pod) (samples, error) {
		return perNamespace(ctx, pods, settings.Timeout.Duration, access.share, read)
	}
}
