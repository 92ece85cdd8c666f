package controllers

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

var errNoConfigMap = errors.New("the ConfigMap does not exist")

// policySource follows the policy's ConfigMap, and keeps the last good policy.
type policySource struct {
	log      logr.Logger
	events   *events
	registry rankers.Registry
	name     types.NamespacedName
	feed     feed.Feed
	good     latest[policy.Policy]

	mutex sync.Mutex
	// required is true once a missing ConfigMap is a fault: when it was named, or has been seen.
	required  bool
	configMap *corev1.ConfigMap
	fault     error
	reporting bool
}

func newPolicySource(log logr.Logger, cluster *feed.Cluster, events *events, options Options) *policySource {
	s := &policySource{
		events: events, registry: options.Registry,
		name: cmp.Or(options.PolicyConfigMap, policy.DefaultConfigMap), required: options.PolicyConfigMap.Name != "",
	}
	s.log = log.WithValues("configMap", s.name.String())
	s.feed = feed.New(cluster.Typed.CoreV1().ConfigMaps(s.name.Namespace), feed.Sink[*corev1.ConfigMap, *corev1.ConfigMap]{
		Name: "configmaps", FieldSelector: "metadata.name=" + s.name.Name,
		Convert: func(configMap *corev1.ConfigMap) *corev1.ConfigMap { return configMap },
		Set:     s.read,
		Delete:  func(types.NamespacedName) { s.read(nil) },
		// Always claiming the ConfigMap makes a list that lacks it call Delete.
		Known: func() []types.NamespacedName { return []types.NamespacedName{s.name} },
	})
	return s
}

// read takes the ConfigMap's new state, nil if it does not exist.
func (s *policySource) read(configMap *corev1.ConfigMap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	previous, first := s.configMap, s.fault == nil && s.good.load() == nil
	s.configMap = configMap
	if !first && sameContent(previous, configMap) {
		return
	}
	var rules *policy.Policy
	switch {
	case configMap != nil:
		s.required = true
		rules, s.fault = policy.FromConfigMap(configMap, s.registry)
	case s.required:
		s.fault = errNoConfigMap
	default:
		rules, s.fault = policy.Builtin(s.registry)
	}
	if s.fault != nil {
		s.log.Error(s.fault, "The policy is broken")
		s.reportFault()
		return
	}
	s.log.Info("Loaded the policy", "builtIn", configMap == nil, "profiles", len(rules.Profiles), "paused", rules.Paused)
	s.good.set(rules)
}

func sameContent(a, b *corev1.ConfigMap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a.Data, b.Data) && reflect.DeepEqual(a.BinaryData, b.BinaryData)
}

// startReporting is for the leader alone, so that a fault gives one event however many replicas run.
func (s *policySource) startReporting() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.reporting = true
	s.reportFault()
}

func (s *policySource) reportFault() {
	if s.fault == nil || !s.reporting {
		return
	}
	consequence := "The last good policy stays in force"
	if s.good.load() == nil {
		consequence = "Nothing is written or removed until the policy is mended"
	}
	s.events.warn(s.reference(), reasonInvalidPolicy, consequence+": "+s.fault.Error())
}

// warn reports a fault that the policy's author must see to.
func (s *policySource) warn(reason, message string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.events.warn(s.reference(), reason, message)
}

func (s *policySource) reference() *corev1.ObjectReference {
	reference := &corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.name.Namespace, Name: s.name.Name}
	if s.configMap != nil {
		reference.UID = s.configMap.UID
	}
	return reference
}

// valid is false also before the first read.
func (s *policySource) valid() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.fault == nil && s.good.load() != nil
}

// start returns once the ConfigMap has been read or found missing, or the context has ended.
func (s *policySource) start(ctx context.Context) bool {
	go s.feed.Run(ctx)
	return feed.AwaitSync(ctx, s.feed)
}
