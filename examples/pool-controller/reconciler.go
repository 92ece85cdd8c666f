package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/victims"
)

// patience is how long a scale-down waits for a fresh order. Downrank writes one at most every 10 s.
const patience = 30 * time.Second

var poolKind = schema.GroupVersionKind{Group: "example.downrank.dev", Version: "v1", Kind: "Pool"}

func newPool() *unstructured.Unstructured {
	pool := &unstructured.Unstructured{}
	pool.SetGroupVersionKind(poolKind)
	return pool
}

// reconciler has one worker, so its map needs no lock.
type reconciler struct {
	client.Client
	waitingSince map[client.ObjectKey]time.Time
}

func newReconciler(direct client.Client) *reconciler {
	return &reconciler{direct, map[client.ObjectKey]time.Time{}}
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	since, waiting := r.waitingSince[request.NamespacedName]
	if !waiting {
		since = time.Now()
	}
	delete(r.waitingSince, request.NamespacedName)
	err := r.resize(ctx, request.NamespacedName, since)
	if stale, isStale := errors.AsType[*victims.StaleError](err); isStale {
		r.waitingSince[request.NamespacedName] = since
		return ctrl.Result{RequeueAfter: stale.RetryAfter}, nil
	}
	return ctrl.Result{}, err
}

func (r *reconciler) resize(ctx context.Context, name client.ObjectKey, since time.Time) error {
	pool, list, labels := newPool(), &corev1.PodList{}, client.MatchingLabels{"app": name.Name}
	if err := r.Get(ctx, name, pool); err != nil {
		return client.IgnoreNotFound(err)
	}
	replicas, _, replicasErr := unstructured.NestedInt64(pool.Object, "spec", "replicas")
	image, _, imageErr := unstructured.NestedString(pool.Object, "spec", "image")
	if err := errors.Join(replicasErr, imageErr, r.List(ctx, list, client.InNamespace(name.Namespace), labels)); err != nil {
		return err
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if pod := &list.Items[i]; metav1.IsControlledBy(pod, pool) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	for range int(replicas) - len(pods) {
		if err := r.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: name.Namespace, GenerateName: name.Name + "-", Labels: labels,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pool, poolKind)},
			},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
		}); err != nil {
			return err
		}
	}
	if surplus := len(pods) - int(replicas); surplus > 0 {
		return r.shrink(ctx, name, pods, surplus, since)
	}
	return nil
}

func (r *reconciler) shrink(ctx context.Context, pool client.ObjectKey, pods []*corev1.Pod, surplus int, since time.Time) error {
	order := &v1alpha1.PodGroupCost{}
	name := client.ObjectKey{Namespace: pool.Namespace, Name: v1alpha1.PodGroupCostName(poolKind.Kind, pool.Name)}
	if err := r.Get(ctx, name, order); apierrors.IsNotFound(err) {
		order = nil
	} else if err != nil {
		return err
	}
	picked, err := victims.Pick(pods, surplus, victims.FromPodGroupCost(order), victims.RetryIfStale(since, patience))
	for _, pod := range picked {
		err = errors.Join(err, client.IgnoreNotFound(r.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})))
	}
	return err
}
