package builtin

import (
	"time"

	"github.com/downrank/downrank/rankers"
)

// The types below are all that an expression can see. They follow the paths of the real objects, and
// are filled from the records, so an expression sees the same in the operator as on a file.

type podView struct {
	Metadata metadataView  `cel:"metadata"`
	Spec     podSpecView   `cel:"spec"`
	Status   podStatusView `cel:"status"`
}

type metadataView struct {
	Name              string            `cel:"name"`
	Namespace         string            `cel:"namespace"`
	Labels            map[string]string `cel:"labels"`
	Annotations       map[string]string `cel:"annotations"`
	CreationTimestamp time.Time         `cel:"creationTimestamp"`
}

type podSpecView struct {
	NodeName          string `cel:"nodeName"`
	Priority          int64  `cel:"priority"`
	PriorityClassName string `cel:"priorityClassName"`
	HostNetwork       bool   `cel:"hostNetwork"`
}

type podStatusView struct {
	// RestartCount has no like in a real pod: it is the highest count among the containers.
	RestartCount int64 `cel:"restartCount"`
}

type nodeView struct {
	Metadata metadataView `cel:"metadata"`
	Spec     nodeSpecView `cel:"spec"`
}

type nodeSpecView struct {
	Unschedulable bool        `cel:"unschedulable"`
	Taints        []taintView `cel:"taints"`
}

type taintView struct {
	Key    string `cel:"key"`
	Value  string `cel:"value"`
	Effect string `cel:"effect"`
}

// expressionInputs maps what an expression selects to the events that change it.
var expressionInputs = map[string]rankers.Input{
	"pod.metadata.labels":       rankers.PodLabels,
	"pod.status":                rankers.PodRestarts,
	"node.metadata.labels":      rankers.NodeLabels,
	"node.metadata.annotations": rankers.NodeAnnotations,
	"node.spec":                 rankers.NodeTaints,
	"now":                       rankers.Clock,
}

const expressionFields = "an expression can read now, pod.metadata.{name,namespace,labels,annotations,creationTimestamp}, " +
	"pod.spec.{nodeName,priority,priorityClassName,hostNetwork}, pod.status.restartCount, " +
	"node.metadata.{name,labels,annotations,creationTimestamp} and node.spec.{unschedulable,taints}"

func viewOfPod(pod *rankers.Pod, annotationKeys []string) *podView {
	// The record may hold annotations for other rankers, which this expression must not see.
	annotations := make(map[string]string, len(annotationKeys))
	for _, key := range annotationKeys {
		if value, present := pod.Annotations[key]; present {
			annotations[key] = value
		}
	}
	return &podView{
		Metadata: metadataView{pod.Name, pod.Namespace, pod.Labels, annotations, pod.Created},
		Spec:     podSpecView{pod.NodeName, int64(pod.Priority), pod.PriorityClassName, pod.HostNetwork},
		Status:   podStatusView{int64(mostRestarts(pod))},
	}
}

func viewOfNode(node *rankers.Node) *nodeView {
	if node == nil {
		return &nodeView{}
	}
	view := &nodeView{
		Metadata: metadataView{Name: node.Name, Labels: node.Labels, Annotations: node.Annotations, CreationTimestamp: node.Created},
		Spec:     nodeSpecView{Unschedulable: node.Unschedulable},
	}
	for _, taint := range node.Taints {
		view.Spec.Taints = append(view.Spec.Taints, taintView{taint.Key, taint.Value, string(taint.Effect)})
	}
	return view
}
