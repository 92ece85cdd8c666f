// Package feed fills a snapshot index from the API server, once or continuously. Objects become
// compact records as they arrive, so that no whole object is ever cached.
package feed

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// pageSize bounds how many whole objects are in memory at once when the server refuses to stream a list.
const pageSize = 500

// Feed copies one kind of object.
type Feed interface {
	// Name is the resource's plural.
	Name() string
	// Load copies the objects once, and reports their number after each page.
	Load(ctx context.Context, progress func(objects int)) error
	// Run copies the objects and their changes until the context ends.
	Run(ctx context.Context)
	// Synced is closed once Run has copied all objects.
	Synced() <-chan struct{}
}

// Object is any Kubernetes object.
type Object interface {
	runtime.Object
	metav1.Object
}

// Client is the part of a client-go client that a feed uses.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Sink says what becomes of the objects.
type Sink[O Object, Record any] struct {
	Name          string
	FieldSelector string
	// Dispensable lets a feed that is forbidden count as synced while it goes on trying.
	Dispensable bool
	// Unwanted, if set, picks objects that count as absent. A list then need not hold their records.
	Unwanted func(O) bool
	Convert  func(O) Record
	Set      func(Record)
	Delete   func(types.NamespacedName)
	// Known lists what the sink holds, so that a new list can show what has gone.
	Known func() []types.NamespacedName
}

// New returns a feed from one of the cluster's clients to the sink.
func New[List runtime.Object, O Object, Record any](cluster *Cluster, client Client[List], sink Sink[O, Record]) Feed {
	return &feed[List, O, Record]{cluster: cluster, client: client, sink: sink, synced: make(chan struct{})}
}

// feed is the store of a client-go reflector. An informer would keep a second index of the same records.
type feed[List runtime.Object, O Object, Record any] struct {
	cluster    *Cluster
	client     Client[List]
	sink       Sink[O, Record]
	synced     chan struct{}
	syncedOnce sync.Once
	// unwanted stands for every object that the sink does not want.
	unwanted named[Record]
}

// named lets a record pass through the reflector as an object.
type named[Record any] struct {
	name   types.NamespacedName
	record Record
}

func (n *named[Record]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (n *named[Record]) DeepCopyObject() runtime.Object   { return n }
func (n *named[Record]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: n.name.Namespace, Name: n.name.Name}
}

func (f *feed[List, O, Record]) Name() string            { return f.sink.Name }
func (f *feed[List, O, Record]) Synced() <-chan struct{} { return f.synced }

func (f *feed[List, O, Record]) Load(ctx context.Context, progress func(int)) error {
	list, err := f.list(ctx, progress)
	if err != nil {
		return fmt.Errorf("listing %s: %w", f.sink.Name, err)
	}
	for _, item := range list.Items {
		if err := f.Add(item); err != nil {
			return err
		}
	}
	return nil
}

func (f *feed[List, O, Record]) Run(ctx context.Context) {
	listWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			list, err := throughOutage(ctx, f.cluster, func() (*internalversion.List, error) { return f.list(ctx, func(int) {}) })
			if f.sink.Dispensable && apierrors.IsForbidden(err) {
				f.markSynced()
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = f.sink.FieldSelector
			return throughOutage(ctx, f.cluster, func() (watch.Interface, error) { return f.client.Watch(ctx, options) })
		},
	}
	cache.NewReflectorWithOptions(listWatch, nil, f, cache.ReflectorOptions{
		Name: f.sink.Name, TypeDescription: f.sink.Name, Logger: new(klog.FromContext(ctx)),
	}).RunWithContext(ctx)
}

// list pages by itself: the reflector would hold all whole objects, and asks for a resource version
// at which the server ignores the page size.
func (f *feed[List, O, Record]) list(ctx context.Context, progress func(int)) (*internalversion.List, error) {
	records := &internalversion.List{}
	options := metav1.ListOptions{FieldSelector: f.sink.FieldSelector, Limit: pageSize}
	for {
		page, err := f.client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItem(page, func(object runtime.Object) error {
			record, err := f.compact(object)
			if err == nil && record != &f.unwanted {
				records.Items = append(records.Items, record)
			}
			return err
		}); err != nil {
			return nil, err
		}
		pageMeta, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		progress(len(records.Items))
		records.ResourceVersion, options.Continue = pageMeta.GetResourceVersion(), pageMeta.GetContinue()
		if options.Continue == "" {
			return records, nil
		}
	}
}

func (f *feed[List, O, Record]) compact(item any) (*named[Record], error) {
	switch object := item.(type) {
	case *named[Record]:
		return object, nil
	case O:
		if f.sink.Unwanted != nil && f.sink.Unwanted(object) {
			return &f.unwanted, nil
		}
		return &named[Record]{types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, f.sink.Convert(object)}, nil
	}
	return nil, fmt.Errorf("got a %T among %s", item, f.sink.Name)
}

func (f *feed[List, O, Record]) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return f.compact(item) }
}

func (f *feed[List, O, Record]) Add(item any) error {
	object, err := f.compact(item)
	switch {
	case err != nil:
		return err
	case object == &f.unwanted:
		return f.Delete(item)
	}
	f.sink.Set(object.record)
	return nil
}

func (f *feed[List, O, Record]) Update(item any) error { return f.Add(item) }

func (f *feed[List, O, Record]) Delete(item any) error {
	object, err := meta.Accessor(item)
	if err == nil {
		f.sink.Delete(types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()})
	}
	return err
}

func (f *feed[List, O, Record]) Replace(items []any, _ string) error {
	gone := sets.New(f.sink.Known()...)
	for _, item := range items {
		object, err := f.compact(item)
		if err != nil {
			return err
		}
		if object != &f.unwanted {
			gone.Delete(object.name)
			f.sink.Set(object.record)
		}
	}
	for name := range gone {
		f.sink.Delete(name)
	}
	f.markSynced()
	return nil
}

func (f *feed[List, O, Record]) markSynced() { f.syncedOnce.Do(func() { close(f.synced) }) }

func (f *feed[List, O, Record]) Resync() error { return nil }

// Start runs the feeds until the context ends, and returns a function that waits until they have stopped.
func Start(ctx context.Context, feeds ...Feed) (wait func()) {
	var running sync.WaitGroup
	for _, each := range feeds {
		running.Go(func() { each.Run(ctx) })
	}
	return running.Wait
}

// AwaitSync reports whether all feeds synced before the context ended.
func AwaitSync(ctx context.Context, feeds ...Feed) bool {
	for _, each := range feeds {
		select {
		case <-each.Synced():
		case <-ctx.Done():
			return false
		}
	}
	return true
}
