// Package events raises the operator's Kubernetes events.
package events

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
)

// The reasons of events, beside the skip reasons that need attention.
const (
	InvalidPolicy   = "InvalidPolicy"
	SignalFailed    = "SignalFailed"
	OwnerUnreadable = "OwnerUnreadable"
	InvalidHint     = "InvalidHint"
	WriteFailed     = "WriteFailed"
	Contended       = "Contended"
	GuardOff        = "GuardOff"
	WouldRefuse     = "WouldRefuse"
)

const longestMessage = 32 << 10

// Recorder raises events whose messages may hold users' text.
type Recorder struct{ Sink record.EventRecorder }

// Start returns a recorder that sends events until stop is called. It uses the core API, since
// events.k8s.io cuts a message at 1 KiB, which is too short for a list of faults.
func Start(ctx context.Context, core typedcorev1.EventsGetter) (recorder Recorder, stop func()) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events("")})
	return Recorder{broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "downrank"})}, broadcaster.Shutdown
}

// Warn raises a Warning.
func (r Recorder) Warn(about *corev1.ObjectReference, reason, message string) {
	r.Sink.Event(about, corev1.EventTypeWarning, reason, text.Shorten(text.Escape(message), longestMessage))
}

// WarnWorkload raises a Warning on a workload, unless it stands for pods with no controller.
func (r Recorder) WarnWorkload(workload snapshot.GroupKey, reason, message string) {
	if owner := workload.Owner; owner.Kind != "" {
		r.Warn(&corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: workload.Namespace, Name: owner.Name, UID: owner.UID}, reason, message)
	}
}
