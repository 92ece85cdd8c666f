package policysource

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/controllers/internal/latest"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

var errNoConfigMap = errors.New("the ConfigMap does not exist")

// ConfigMap is the Source that follows one ConfigMap. It runs on every replica.
type ConfigMap struct {
	cluster  *feed.Cluster
	registry rankers.Registry
	name     types.NamespacedName
	state    latest.Value[State]

	// required is true once a missing ConfigMap is a fault: when it was named, or has been seen.
	required bool
	lastRead *corev1.ConfigMap
}

var _ Source = (*ConfigMap)(nil)

// NewConfigMap follows the named ConfigMap. With no name it follows the default one, and gives the
// built-in policy until that is first seen.
func NewConfigMap(cluster *feed.Cluster, name types.NamespacedName, registry rankers.Registry) *ConfigMap {
	return &ConfigMap{cluster: cluster, registry: registry, name: cmp.Or(name, policy.DefaultConfigMap), required: name.Name != ""}
}

// Current implements Source.
func (c *ConfigMap) Current() (*State, <-chan struct{}) { return c.state.Get() }

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*ConfigMap) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (c *ConfigMap) Start(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx).WithValues("configMap", c.name.String())
	feed.New(c.cluster, c.cluster.Typed.CoreV1().ConfigMaps(c.name.Namespace), feed.Sink[*corev1.ConfigMap, *corev1.ConfigMap]{
		Name:          "configmaps",
		FieldSelector: "metadata.name=" + c.name.Name,
		Convert:       func(configMap *corev1.ConfigMap) *corev1.ConfigMap { return configMap },
		Set:           func(configMap *corev1.ConfigMap) { c.read(log, configMap) },
		Delete:        func(types.NamespacedName) { c.read(log, nil) },
		// Always claiming the ConfigMap makes a list that lacks it call Delete.
		Known: func() []types.NamespacedName { return []types.NamespacedName{c.name} },
	}).Run(ctx)
	return nil
}

// read takes the ConfigMap as it is now, or nil if it does not exist.
func (c *ConfigMap) read(log logr.Logger, configMap *corev1.ConfigMap) {
	previous := c.state.Load()
	if previous != nil && sameData(c.lastRead, configMap) {
		return
	}
	c.lastRead = configMap

	state := &State{Object: corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: c.name.Namespace, Name: c.name.Name}}
	switch {
	case configMap != nil:
		c.required = true
		state.Object.UID = configMap.UID
		state.Policy, state.Fault = policy.FromConfigMap(configMap, c.registry)
	case c.required:
		state.Fault = errNoConfigMap
	default:
		state.Policy, state.Fault = policy.Builtin(c.registry)
	}

	if state.Fault == nil {
		log.Info("Loaded the policy", "builtIn", configMap == nil, "profiles", len(state.Policy.Profiles), "paused", state.Policy.Paused)
	} else {
		log.Error(state.Fault, "The policy is broken")
		state.Policy = ptr.Deref(previous, State{}).Policy
	}
	c.state.Set(state)
}

func sameData(a, b *corev1.ConfigMap) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(a.Data, b.Data) && reflect.DeepEqual(a.BinaryData, b.BinaryData)
}
