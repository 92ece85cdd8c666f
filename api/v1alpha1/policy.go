package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// PolicyKind is the kind of a RankingPolicy document.
	PolicyKind = "RankingPolicy"
	// PolicyKey is the key of the ConfigMap that holds the policy.
	PolicyKey = "policy.yaml"
)

// RankingPolicy says which groups are ranked, and by what.
type RankingPolicy struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Paused plans and reports, but writes no pod.
	Paused bool `json:"paused,omitempty"`
	// Profiles are tried in order; the first that matches a group applies.
	Profiles []Profile `json:"profiles"`
}

// Profile is one way to rank.
type Profile struct {
	Name                  string           `json:"name"`
	Match                 Match            `json:"match,omitzero"`
	IncludeSystemCritical bool             `json:"includeSystemCritical,omitempty"`
	ForeignCosts          ForeignCostsMode `json:"foreignCosts,omitempty"`
	Rankers               []RankerConfig   `json:"rankers"`
	// Guard, if set, has each victim checked as it is deleted.
	Guard *Guard `json:"guard,omitempty"`
}

// Guard configures that check. It takes effect where the operator serves its webhook.
type Guard struct {
	// HoldBusyFor is how long a scale-down may wait for busy pods, from its first refusal. The default is not at all.
	HoldBusyFor metav1.Duration `json:"holdBusyFor,omitzero"`
}

// Match selects groups. Every field that is set must hold.
type Match struct {
	Namespaces        []string              `json:"namespaces,omitempty"`
	ExcludeNamespaces []string              `json:"excludeNamespaces,omitempty"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// PodSelector matches a group when it matches any of its pods.
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`
	// OwnerKinds lists the pods' controllers as Kind or Kind.group. The default is ReplicaSet and
	// ReplicationController.
	OwnerKinds []string `json:"ownerKinds,omitempty"`
}

// ForeignCostsMode says what happens to a cost that Downrank did not write.
type ForeignCostsMode string

const (
	// ForeignCostsYield keeps such a cost and its meaning. It is the default.
	ForeignCostsYield ForeignCostsMode = "Yield"
	// ForeignCostsOverwrite takes such a cost over.
	ForeignCostsOverwrite ForeignCostsMode = "Overwrite"
)

// RankerConfig places a ranker in a profile.
type RankerConfig struct {
	Name string `json:"name"`
	// Tier orders rankers: the lowest decides, and the next only separates its ties. The default is 1.
	Tier *int32 `json:"tier,omitempty"`
	// Weight is the ranker's share of its tier. The default is 1, and 0 is off.
	Weight *float64 `json:"weight,omitempty"`
	// Threshold replaces min-max normalisation with the fixed scale 0..Threshold.
	Threshold *float64        `json:"threshold,omitempty"`
	Args      json.RawMessage `json:"args,omitempty"`
}
