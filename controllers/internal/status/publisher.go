// Package status publishes each group's order as a PodGroupCost.
package status

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/snapshot"
)

const (
	// statusInterval is the least time between two writes of one group's status.
	statusInterval = 10 * time.Second
	// statusGather lets a group that is filling up come to rest before its status is first written.
	statusGather = time.Second
	crdRecheck   = 30 * time.Second
	longestRetry = 5 * time.Minute
	writeTimeout = 30 * time.Second
)

type statusClient = gentype.ClientWithList[*v1alpha1.PodGroupCost, *v1alpha1.PodGroupCostList]

// Description is what a group's PodGroupCost should be.
type Description struct {
	// Known is false when there is nothing to say yet; Status is nil when there should be no object.
	Known  bool
	Status *v1alpha1.PodGroupCostStatus
	// Optional is true when the object is to be kept current if it exists, but not made.
	Optional bool
	// Moving is true when the Status is about to change again.
	Moving bool
}

// Publisher keeps each group's PodGroupCost current. It has its own queue, worker and rate
// limit, so that it never delays a pod write.
type Publisher struct {
	cluster  *feed.Cluster
	client   func(namespace string) *statusClient
	describe func(key snapshot.GroupKey, exists bool) Description
	groups   func() []snapshot.GroupKey
	limiter  *rate.Limiter
	cache    statusCache

	mutex sync.Mutex
	// queue is nil while the CRD is not served.
	queue workqueue.TypedRateLimitingInterface[snapshot.GroupKey]
}

// pacing is the worker's memory of one group.
type pacing struct{ lastWrite, movingSince time.Time }

// NewPublisher returns a publisher that does not run yet.
func NewPublisher(cluster *feed.Cluster, index *snapshot.Index, describe func(snapshot.GroupKey, bool) Description, writeQPS float64) (*Publisher, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(cluster.Config)
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &v1alpha1.GroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
	restClient, err := rest.RESTClientForConfigAndClient(config, cluster.HTTP)
	return &Publisher{
		cluster: cluster, describe: describe, groups: index.Groups, limiter: rate.NewLimiter(rate.Limit(writeQPS/5), 1),
		cache: statusCache{records: map[types.NamespacedName]*published{}},
		client: func(namespace string) *statusClient {
			return gentype.NewClientWithList("podgroupcosts", restClient, runtime.NewParameterCodec(scheme), namespace,
				func() *v1alpha1.PodGroupCost { return &v1alpha1.PodGroupCost{} },
				func() *v1alpha1.PodGroupCostList { return &v1alpha1.PodGroupCostList{} })
		},
	}, err
}

// Notify says that a group's status may have changed.
func (p *Publisher) Notify(key snapshot.GroupKey) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.queue != nil && key.Owner.Kind != "" {
		p.queue.AddAfter(key, statusGather)
	}
}

func (p *Publisher) setQueue(queue workqueue.TypedRateLimitingInterface[snapshot.GroupKey]) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.queue = queue
}

// Run publishes whenever the CRD is served, and says once for each spell that it is not.
func (p *Publisher) Run(ctx context.Context) {
	for said := false; ; {
		if err := p.probe(ctx); err == nil {
			said = false
			p.publishWhileServed(ctx)
			continue
		} else if !said && ctx.Err() == nil {
			said = true
			logr.FromContextOrDiscard(ctx).Info("PodGroupCost is not available, so only annotations are written", "cause", err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(crdRecheck):
		}
	}
}

// probe succeeds if the objects can be listed in any namespace.
func (p *Publisher) probe(ctx context.Context) (err error) {
	for _, namespace := range p.cluster.Namespaces {
		if _, err = p.client(namespace).List(ctx, metav1.ListOptions{Limit: 1}); err == nil {
			break
		}
	}
	return err
}

func (p *Publisher) publishWhileServed(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[snapshot.GroupKey](statusInterval, longestRetry))
	context.AfterFunc(ctx, queue.ShutDown)
	p.setQueue(queue)
	defer p.setQueue(nil)
	feeds := p.feeds()
	defer feed.Start(ctx, feeds...)()
	defer stop()
	if !feed.AwaitSync(ctx, feeds...) {
		return
	}
	for _, key := range p.groups() {
		p.Notify(key)
	}
	paces := map[snapshot.GroupKey]pacing{}
	for {
		key, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		again, err := p.publish(ctx, key, paces)
		switch {
		case apierrors.IsNotFound(err) && apierrors.IsNotFound(p.probe(ctx)):
			return
		case err != nil:
			if queue.NumRequeues(key) == 1 && ctx.Err() == nil {
				logr.FromContextOrDiscard(ctx).Error(err, "Cannot write a PodGroupCost", "group", key.String())
			}
			queue.AddRateLimited(key)
		case again > 0:
			queue.AddAfter(key, again)
		default:
			queue.Forget(key)
		}
		queue.Done(key)
	}
}

func (p *Publisher) feeds() (feeds []feed.Feed) {
	for _, namespace := range p.cluster.Namespaces {
		feeds = append(feeds, feed.New(p.client(namespace), feed.Sink[*v1alpha1.PodGroupCost, *published]{
			Name: "podgroupcosts", Convert: publishedOf, Dispensable: p.cluster.OneOfSeveral(),
			Set: func(record *published) {
				if old := p.cache.swap(record.name, record); old == nil || old.digest != record.digest {
					p.Notify(record.group)
				}
			},
			Delete: func(name types.NamespacedName) {
				if old := p.cache.swap(name, nil); old != nil {
					p.Notify(old.group)
				}
			},
			Known: func() []types.NamespacedName { return p.cache.names(namespace) },
		}))
	}
	return feeds
}

// publish returns how soon to look at the group again, or 0.
func (p *Publisher) publish(ctx context.Context, key snapshot.GroupKey, paces map[snapshot.GroupKey]pacing) (time.Duration, error) {
	pace := paces[key]
	if wait := statusInterval - time.Since(pace.lastWrite); wait > 0 {
		return wait, nil
	}
	delete(paces, key)
	name := types.NamespacedName{Namespace: key.Namespace, Name: v1alpha1.PodGroupCostName(key.Owner.Kind, key.Owner.Name)}
	current := p.cache.get(name)
	ours := current != nil && current.group == key
	wanted := p.describe(key, ours)
	switch {
	case !wanted.Known, !ours && (wanted.Status == nil || wanted.Optional), ours && wanted.Status != nil && current.digest == digestOf(*wanted.Status):
		return 0, nil
	case wanted.Moving && (pace.movingSince.IsZero() || time.Since(pace.movingSince) < statusInterval):
		paces[key] = pacing{movingSince: cmp.Or(pace.movingSince, time.Now())}
		return 2 * statusGather, nil
	}
	if err := p.limiter.Wait(ctx); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := p.store(ctx, key, name, current, wanted.Status)
	// A group that is gone is never looked at again, and its entry would stay for ever.
	if wanted.Status != nil {
		paces[key] = pacing{lastWrite: time.Now()}
	}
	return 0, err
}

// store makes the object hold the status, or with nil deletes it.
func (p *Publisher) store(ctx context.Context, key snapshot.GroupKey, name types.NamespacedName, current *published, status *v1alpha1.PodGroupCostStatus) error {
	client := p.client(name.Namespace)
	if current != nil && (status == nil || current.group != key) {
		err := client.Delete(ctx, name.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(current.uid))})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		current = nil
	}
	if status == nil {
		return nil
	}
	object := &v1alpha1.PodGroupCost{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, OwnerReferences: []metav1.OwnerReference{{
		APIVersion: key.Owner.APIVersion, Kind: key.Owner.Kind, Name: key.Owner.Name, UID: key.Owner.UID,
	}}}}
	if current == nil {
		created, err := client.Create(ctx, object, metav1.CreateOptions{FieldManager: "downrank"})
		if err != nil {
			return err
		}
		current = publishedOf(created)
		p.cache.swap(name, current)
	}
	object.UID, object.ResourceVersion, object.Status = current.uid, current.resourceVersion, *status
	object.Status.ObservedGeneration = current.generation
	for i := range object.Status.Conditions {
		condition := &object.Status.Conditions[i]
		condition.ObservedGeneration, condition.LastTransitionTime = current.generation, metav1.Now()
		if old := meta.FindStatusCondition(current.conditions, condition.Type); old != nil && old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	written, err := client.UpdateStatus(ctx, object, metav1.UpdateOptions{FieldManager: "downrank"})
	if err == nil {
		p.cache.swap(name, publishedOf(written))
	}
	return err
}
