package status

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/controllers/internal/cost"
	"github.com/downrank/downrank/internal/costwriter"
	"github.com/downrank/downrank/internal/snapshot"
)

const (
	// writeInterval is the least time between two writes of one group's status.
	writeInterval = 10 * time.Second
	writeTimeout  = 30 * time.Second
	fieldManager  = "downrank"
)

// Reconcile implements reconcile.TypedReconciler.
func (c *Controller) Reconcile(ctx context.Context, key snapshot.GroupKey) (reconcile.Result, error) {
	if c.queue.Load() == nil {
		return reconcile.Result{}, nil
	}
	name := types.NamespacedName{Namespace: key.Namespace, Name: v1alpha1.PodGroupCostName(key.Owner.Kind, key.Owner.Name)}
	current := c.cache.get(name)
	exists := current != nil && current.group() == key
	// A hold must be on record before the leader can be lost.
	held := c.heldCondition(key)
	if exists && (held == nil || current.records(held)) {
		if wait := writeInterval - c.Clock.Since(current.writtenAt); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}

	group, report := c.Index.Group(key), c.Report(key)
	var status *v1alpha1.PodGroupCostStatus
	switch {
	case group.Owner != nil && group.Owner.Deleting, !exists && held == nil && !needsObject(group, report):
		return reconcile.Result{}, nil
	case len(group.Members) == 0:
	case report == nil:
		return reconcile.Result{}, nil
	default:
		// Writes that end soon are not worth a status of their own.
		if report.Obstacle == nil && report.Skip == nil && held == nil {
			if wait := writeInterval - c.Clock.Since(report.UnwrittenSince); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
		}
		status = statusOf(report, group)
		if held != nil {
			status.Conditions = append(status.Conditions, *held)
		}
		if exists && current.digest == digestOf(*status) {
			return reconcile.Result{}, nil
		}
	}
	return c.publish(ctx, key, name, current, status)
}

// needsObject reports whether to make a PodGroupCost. One that exists is kept current in any case.
func needsObject(group *snapshot.Group, report *cost.GroupReport) bool {
	if report == nil || len(group.Members) == 0 {
		return false
	}
	// The garbage collector would delete one whose owner has gone.
	if group.Owner == nil && snapshot.IsStandard(group.Key.OwnerKey().GroupKind) {
		return false
	}
	return report.Skip == nil || report.Skip.NeedsAttention()
}

func (c *Controller) publish(ctx context.Context, key snapshot.GroupKey, name types.NamespacedName, current *published, status *v1alpha1.PodGroupCostStatus) (reconcile.Result, error) {
	if !costwriter.AwaitToken(ctx, c.Clock, c.limiter) {
		return reconcile.Result{}, nil
	}
	c.limiter.AllowN(c.Clock.Now(), 1)
	bounded, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch err := c.store(bounded, key, name, current, status); {
	case err == nil, ctx.Err() != nil:
		return reconcile.Result{}, nil
	case apierrors.IsNotFound(err):
		// The object has gone, or the CRD with it.
		c.cache.remove(name)
		select {
		case c.notFound <- struct{}{}:
		default:
		}
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		// The watch has yet to show the object as it is.
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{}, nil
	default:
		return reconcile.Result{}, fmt.Errorf("writing the PodGroupCost: %w", err)
	}
	return reconcile.Result{RequeueAfter: writeInterval}, nil
}

// store makes the object hold the status, or with nil deletes it.
func (c *Controller) store(ctx context.Context, key snapshot.GroupKey, name types.NamespacedName, current *published, status *v1alpha1.PodGroupCostStatus) error {
	objects := c.Client(name.Namespace)
	if current != nil && (status == nil || current.group() != key) {
		err := objects.Delete(ctx, name.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(current.uid))})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		c.cache.remove(name)
		current = nil
	}
	if status == nil {
		return nil
	}

	object := &v1alpha1.PodGroupCost{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, OwnerReferences: []metav1.OwnerReference{{
		APIVersion: key.Owner.APIVersion, Kind: key.Owner.Kind, Name: key.Owner.Name, UID: key.Owner.UID,
	}}}}
	if current == nil {
		created, err := objects.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
		if err != nil {
			return err
		}
		current = publishedOf(created)
		c.cache.set(current)
	}
	object.UID, object.ResourceVersion, object.Status = current.uid, current.resourceVersion, *status
	c.stamp(&object.Status, current)
	written, err := objects.UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
	if err != nil {
		return err
	}
	record := publishedOf(written)
	record.writtenAt = c.Clock.Now()
	c.cache.update(record)
	return nil
}

// stamp fills in the generation, and the time since which each condition has had its status.
func (c *Controller) stamp(status *v1alpha1.PodGroupCostStatus, current *published) {
	status.ObservedGeneration = current.generation
	for i := range status.Conditions {
		condition := &status.Conditions[i]
		condition.ObservedGeneration = current.generation
		if !condition.LastTransitionTime.IsZero() {
			continue
		}
		condition.LastTransitionTime = metav1.NewTime(c.Clock.Now())
		for _, old := range current.transitions {
			if old.kind == condition.Type && old.status == condition.Status {
				condition.LastTransitionTime = metav1.Unix(old.unix, 0)
			}
		}
	}
}
