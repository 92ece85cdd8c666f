package signals

import (
	"cmp"
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

func leaseHolders(settings *v1alpha1.LeaseSource, access Access) func(context.Context, []*rankers.Pod) (samples, error) {
	read := func(ctx context.Context, namespace string, pods map[string]*rankers.Pod, into samples) error {
		leases, err := access.Leases(ctx, namespace)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			into[podKey(pod)] = 0
		}
		for i := range leases {
			if settings.LeaseName != "" && leases[i].Name != settings.LeaseName || expired(&leases[i].Spec, access.Now()) {
				continue
			}
			if pod := holderOf(ptr.Deref(leases[i].Spec.HolderIdentity, ""), pods); pod != nil {
				into[podKey(pod)] = 1
			}
		}
		return nil
	}
	return func(ctx context.Context, pods []*rankers.Pod) (samples, error) {
		return perNamespace(ctx, pods, settings.Timeout.Duration, access.share, read)
	}
}

// expired reports whether anyone may take the Lease over. One that states no term has none.
func expired(lease *coordinationv1.LeaseSpec, now time.Time) bool {
	renewed := cmp.Or(lease.RenewTime, lease.AcquireTime)
	if renewed == nil || lease.LeaseDurationSeconds == nil {
		return false
	}
	return now.Sub(renewed.Time) > time.Duration(*lease.LeaseDurationSeconds)*time.Second
}

// holderOf returns the pod with the longest name that is the identity, or its start up to a separator.
func holderOf(identity string, pods map[string]*rankers.Pod) *rankers.Pod {
	for identity != "" {
		if pod := pods[identity]; pod != nil {
			return pod
		}
		identity = identity[:max(0, strings.LastIndexAny(identity, "_-.:@/ #"))]
	}
	return nil
}
