package snapshot

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/downrank/downrank/rankers"
)

// containersOf returns nil and zero for a pod that declares nothing of note.
func (s *sharedParts) containersOf(pod *corev1.Pod) (*rankers.Containers, digest) {
	var declared rankers.Containers
	var fields []string
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			for _, port := range containers[i].Ports {
				if port.Name != "" && (port.Protocol == "" || port.Protocol == corev1.ProtocolTCP) {
					declared.Ports = append(declared.Ports, rankers.NamedPort{Name: port.Name, Number: port.ContainerPort})
					fields = append(fields, port.Name, strconv.Itoa(int(port.ContainerPort)))
				}
			}
		}
	}
	requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	if len(fields)+len(requests) == 0 {
		return nil, digest{}
	}
	key := digestOf(&corev1.ResourceRequirements{Requests: requests}, fields...)
	return s.containers.get(key, func() *rankers.Containers {
		return &rankers.Containers{Ports: slices.Clone(declared.Ports), Requests: requests}
	}), key
}
