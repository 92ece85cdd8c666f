// Package v1alpha1 holds Downrank's API: the ranking policy, RankingProfile, PodGroupCost and the annotation keys.
// +groupName=downrank.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "downrank.dev", Version: "v1alpha1"}

// AddToScheme registers PodGroupCost and RankingProfile.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &PodGroupCost{}, &PodGroupCostList{}, &RankingProfile{}, &RankingProfileList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
