package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Condition types of a PodGroupCost, as kstatus reads them.
const (
	// ConditionReady is true when the pods carry the listed costs, and those are being kept up to date.
	ConditionReady = "Ready"
	// ConditionReconciling is present while Downrank is working towards that.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while something that a person must mend prevents it.
	ConditionStalled = "Stalled"
	// ConditionHeld is present while the guard holds a scale-down for busy pods. The hold is counted from its lastTransitionTime.
	ConditionHeld = "Held"
)

// PodGroupCost is the deletion order of the pods of one controller.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:resource:shortName=pgc
// +kubebuilder:printcolumn:name="Owner",type=string,JSONPath=`.status.owner`
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.status.profile`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.podCount`
// +kubebuilder:printcolumn:name="Next victim",type=string,JSONPath=`.status.pods[0].name`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PodGroupCost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Status PodGroupCostStatus `json:"status,omitzero"`
}

// PodGroupCostStatus is always written whole.
// +kubebuilder:object:generate=true
type PodGroupCostStatus struct {
	// ObservedGeneration is the generation of this object that the status was written for.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Owner is the pods' controller, as Kind/name.
	Owner string `json:"owner,omitempty"`
	// Workload is what a person manages, as Kind/name: the Deployment, say, rather than its ReplicaSet.
	Workload string `json:"workload,omitempty"`
	// PolicyConfigMap is where the operator reads its policy, as namespace/name.
	PolicyConfigMap string `json:"policyConfigMap,omitempty"`
	// Profile is the profile that ranked the group.
	Profile string `json:"profile,omitempty"`
	// PodCount is the number of active pods in the group.
	PodCount int32 `json:"podCount,omitempty"`
	// Fingerprint identifies the pods that were ready when the group was ranked.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Pods is the deletion order, first victim first.
	// +listType=atomic
	Pods []RankedPod `json:"pods,omitempty"`
	// Truncated is true when pods lists only the first victims, to stay within the size limit.
	Truncated bool `json:"truncated,omitempty"`
	// Signals says for how many pods each polled signal and each expression has a value.
	// +listType=atomic
	Signals []SignalCoverage `json:"signals,omitempty"`
	// ScaleDowns are the last ones, newest first.
	// +listType=atomic
	ScaleDowns []ScaleDown `json:"scaleDowns,omitempty"`
	// Conditions say whether the order is in force, and why not.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RankedPod is one place in a deletion order.
type RankedPod struct {
	// Name is the pod's name.
	Name string `json:"name"`
	// UID tells the pod from a later one of the same name.
	UID types.UID `json:"uid"`
	// Node is empty for a pod that is not scheduled.
	Node string `json:"node,omitempty"`
	// Cost is the pod's deletion cost; 0 when it has none.
	Cost int32 `json:"cost"`
	// Reason says in short why the pod has this place.
	Reason string `json:"reason,omitempty"`
}

// SignalCoverage says how much of a group one ranker can see.
type SignalCoverage struct {
	// Ranker is the ranker's name.
	Ranker string `json:"ranker"`
	// PodsWithValue is the number of ranked pods for which it has a value.
	PodsWithValue int32 `json:"podsWithValue"`
	// Pods is the number of ranked pods.
	Pods int32 `json:"pods"`
}

// PodGroupCostList is a list of PodGroupCost.
// +kubebuilder:object:root=true
// +kubebuilder:object:generate=true
type PodGroupCostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PodGroupCost `json:"items"`
}

// PodGroupCostName is the name of the PodGroupCost for the controller of that kind and name.
func PodGroupCostName(ownerKind, ownerName string) string {
	name := strings.ToLower(ownerKind) + "-" + ownerName
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	suffix := "-" + shortHash(name)
	return strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-len(suffix)], ".-") + suffix
}

// Fingerprint identifies a set of pods, whatever their order.
func Fingerprint(uids []types.UID) string {
	var joined strings.Builder
	for _, uid := range slices.Sorted(slices.Values(uids)) {
		joined.WriteString(string(uid))
		joined.WriteByte('\n')
	}
	return shortHash(joined.String())
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
