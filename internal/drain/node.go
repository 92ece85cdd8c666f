package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/victims"
)

const (
	retryInterval = 2 * time.Second
	pollInterval  = 500 * time.Millisecond
)

func (d *drainer) drainNode(ctx context.Context, node string) error {
	pods, err := d.choose(ctx, node)
	if err != nil {
		return fmt.Errorf("node %s: %w", node, err)
	}
	for at, band := range d.Bands {
		for _, daemons := range []bool{false, true} {
			step := fmt.Sprintf("%s band %d", node, band.Priority)
			if daemons {
				step += " DaemonSets"
			}
			members := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
				return bandOf(d.Bands, pod) != at || podinfo.IsDaemon(pod) != daemons
			})
			if err := d.drainBand(ctx, node, step, band, members); err != nil {
				return err
			}
		}
	}
	// As with kubectl, only the timeout ends the wait for a pod that outstayed its band.
	_, err = d.awaitGone(ctx, node, node, pods, time.Time{})
	return err
}

func (d *drainer) drainBand(ctx context.Context, node, step string, band Band, pods []*corev1.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	d.say(step + ": " + text.Count(len(pods), "pod"))
	// Costs of different groups are not comparable, so the groups go side by side.
	groups := map[types.UID][]*corev1.Pod{}
	for _, pod := range pods {
		group := pod.UID
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !podinfo.Finished(pod) {
			group = owner.UID
		}
		groups[group] = append(groups[group], pod)
	}
	running, bandCtx := errgroup.WithContext(ctx)
	for _, group := range groups {
		running.Go(func() error { return d.drainGroup(bandCtx, d.evictions.forStep(step), band, group) })
	}
	if err := running.Wait(); err != nil {
		return err
	}
	left, err := d.awaitGone(ctx, node, step, pods, time.Now().Add(band.timeFor(pods)+d.Headroom))
	if err == nil && left > 0 {
		d.say(fmt.Sprintf("%s: past its time with %s still terminating; going on", step, text.Count(left, "pod")))
	}
	return err
}

// drainGroup never passes over a blocked pod, so that a tight budget is spent on the cheapest first.
func (d *drainer) drainGroup(ctx context.Context, evictor evictor, band Band, pods []*corev1.Pod) error {
	ordered, err := victims.Pick(pods, len(pods))
	if err != nil {
		return err
	}
	if podinfo.Finished(pods[0]) && pods[0].DeletionTimestamp == nil {
		ordered = pods
	}
	for _, pod := range ordered {
		reason := fmt.Sprintf("priority %d", podinfo.Priority(pod))
		if cost, ranked := pod.Annotations[v1alpha1.CostAnnotation]; ranked {
			reason += fmt.Sprintf(", cost %d", podinfo.ParseCost(cost))
		}
		var told string
		if err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
			err := evictor.Evict(ctx, pod, EvictOptions{Reason: reason, GraceSeconds: band.graceFor(pod)})
			blocked, isBlocked := errors.AsType[*blockedError](err)
			if !isBlocked {
				return true, err
			}
			if blocked.cause != told {
				told = blocked.cause
				d.say(fmt.Sprintf("%s: %s is blocked: %s", evictor.step, nameOf(pod), blocked.cause))
			}
			return d.DryRun != cmdutil.DryRunNone, nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// awaitGone returns how many of the pods are left at the deadline, which is zero for none.
func (d *drainer) awaitGone(ctx context.Context, node, step string, pods []*corev1.Pod, deadline time.Time) (left int, err error) {
	if d.DryRun != cmdutil.DryRunNone {
		return 0, nil
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		present, err := d.podsOn(ctx, node)
		if err != nil {
			return false, err
		}
		present = slices.DeleteFunc(present, func(pod *corev1.Pod) bool {
			return !slices.ContainsFunc(pods, func(awaited *corev1.Pod) bool { return awaited.UID == pod.UID })
		})
		if len(present) != left && len(present) > 0 {
			d.say(fmt.Sprintf("%s: waiting for %d of %d to terminate", step, len(present), len(pods)))
		}
		left = len(present)
		return left == 0 || !deadline.IsZero() && time.Now().After(deadline), nil
	})
	return left, err
}
