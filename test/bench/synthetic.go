package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
)

// synthetic stands in for an API server that would be too large to run beside it. It speaks the real protocol
// for lists, watches and pod patches, and makes each object when it is asked for.
type synthetic struct {
	*population
	mutex   sync.Mutex
	version int
	patched map[int]metav1.ObjectMeta
	changes chan int
}

type syntheticKind struct {
	schema.GroupVersionKind
	count int
	item  func(int) runtime.Object
}

var wire = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func newSynthetic(p *population) *synthetic {
	return &synthetic{population: p, version: 1, patched: map[int]metav1.ObjectMeta{}, changes: make(chan int, 2*p.pods)}
}

func (s *synthetic) patchedPods() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return len(s.patched)
}

func (s *synthetic) current(number int) *corev1.Pod {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	pod := s.pod(number)
	pod.ResourceVersion = "1"
	if patched, present := s.patched[number]; present {
		pod.ResourceVersion, pod.Annotations = patched.ResourceVersion, patched.Annotations
	}
	return pod
}

func (s *synthetic) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	core := corev1.SchemeGroupVersion.WithKind
	kind, served := map[string]syntheticKind{
		"pods":        {core("Pod"), s.pods, func(i int) runtime.Object { return s.current(i) }},
		"nodes":       {core("Node"), len(s.nodes), func(i int) runtime.Object { return s.nodes[i] }},
		"replicasets": {appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), s.replicaSets(), func(i int) runtime.Object { return s.replicaSet(i) }},
		"deployments": {appsv1.SchemeGroupVersion.WithKind("Deployment"), len(s.deployments), func(i int) runtime.Object { return s.deployments[i] }},
		"namespaces":  {GroupVersionKind: core("Namespace")}, "configmaps": {GroupVersionKind: core("ConfigMap")},
		"replicationcontrollers": {GroupVersionKind: core("ReplicationController")},
	}[path.Base(request.URL.Path)]
	var err error
	switch {
	case request.Method == http.MethodPatch:
		err = s.patch(response, request)
	case request.URL.Path == "/version":
		_, err = io.WriteString(response, `{"gitVersion": "v1.34.0"}`)
	case !served:
		http.NotFound(response, request)
	case request.FormValue("watch") == "true":
		err = s.watch(response, request, kind)
	default:
		err = s.list(response, request, kind)
	}
	if err != nil && request.Context().Err() == nil {
		progress("The synthetic source failed on %s: %v", request.URL, err)
	}
}

func blank(kind schema.GroupVersionKind) (runtime.Object, error) {
	object, err := scheme.Scheme.New(kind)
	if err == nil {
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	return object, err
}

func (s *synthetic) list(response http.ResponseWriter, request *http.Request, kind syntheticKind) error {
	// Absent parameters read as 0. At resource version 0 a real server ignores the limit.
	from, _ := strconv.Atoi(request.FormValue("continue"))
	limit, _ := strconv.Atoi(request.FormValue("limit"))
	to, next := kind.count, ""
	if limit > 0 && from+limit < to && request.FormValue("resourceVersion") != "0" {
		to, next = from+limit, strconv.Itoa(from+limit)
	}
	var items []runtime.Object
	for i := from; i < to; i++ {
		items = append(items, kind.item(i))
	}
	list, err := blank(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err != nil {
		return err
	}
	page, err := meta.ListAccessor(list)
	if err != nil {
		return err
	}
	page.SetResourceVersion("1")
	page.SetContinue(next)
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	response.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	return wire.Encode(list, response)
}

func (s *synthetic) watch(response http.ResponseWriter, request *http.Request, kind syntheticKind) (err error) {
	response.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	out := bufio.NewWriterSize(response, 64<<10)
	send := func(event watch.EventType, object runtime.Object) {
		var encoded []byte
		if err == nil {
			encoded, err = runtime.Encode(wire, object)
		}
		if err == nil {
			encoded, err = (&metav1.WatchEvent{Type: string(event), Object: runtime.RawExtension{Raw: encoded}}).Marshal()
		}
		if err == nil {
			_, err = out.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
		}
	}
	if request.FormValue("sendInitialEvents") == "true" {
		for i := range kind.count {
			send(watch.Added, kind.item(i))
		}
		bookmark, blankErr := blank(kind.GroupVersionKind)
		marked, isObject := bookmark.(metav1.Object)
		if !isObject {
			return blankErr
		}
		marked.SetResourceVersion("1")
		marked.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		send(watch.Bookmark, bookmark)
	}
	var changes chan int
	if kind.Kind == "Pod" {
		changes = s.changes
	}
	for err == nil {
		if err = cmp.Or(out.Flush(), http.NewResponseController(response).Flush()); err != nil {
			break
		}
		select {
		case <-request.Context().Done():
			return nil
		case number := <-changes:
			send(watch.Modified, s.current(number))
		}
	}
	return err
}

func (s *synthetic) patch(response http.ResponseWriter, request *http.Request) error {
	number, err := strconv.Atoi(request.URL.Path[strings.LastIndexByte(request.URL.Path, '-')+1:])
	if err != nil {
		return err
	}
	var patch metav1.PartialObjectMetadata
	if err := json.NewDecoder(request.Body).Decode(&patch); err != nil {
		return err
	}
	pod := s.current(number)
	pod.Annotations = maps.Clone(pod.Annotations)
	maps.Copy(pod.Annotations, patch.Annotations)
	s.mutex.Lock()
	s.version++
	pod.ResourceVersion = fmt.Sprint(s.version)
	s.patched[number] = metav1.ObjectMeta{ResourceVersion: pod.ResourceVersion, Annotations: pod.Annotations}
	s.mutex.Unlock()
	s.changes <- number
	response.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	if strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return wire.Encode(&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: pod.ObjectMeta}, response)
	}
	return wire.Encode(pod, response)
}
