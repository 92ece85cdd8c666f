package controllers

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
)

// The reasons of events, beside the skip reasons that need attention.
const (
	reasonInvalidPolicy   = "InvalidPolicy"
	reasonSignalFailed    = "SignalFailed"
	reasonOwnerUnreadable = "OwnerUnreadable"
	reasonInvalidHint     = "InvalidHint"
	reasonWriteFailed     = "WriteFailed"
	reasonContended       = "Contended"
)

const longestEvent = 32 << 10

// events uses the core API, since events.k8s.io cuts a message at 1 KiB, too short for a list of faults.
type events struct{ recorder record.EventRecorder }

func newEvents(ctx context.Context, cluster *feed.Cluster) *events {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: cluster.Typed.CoreV1().Events("")})
	return &events{broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "downrank"})}
}

func (e *events) warn(about *corev1.ObjectReference, reason, message string) {
	e.recorder.Event(about, corev1.EventTypeWarning, reason, text.Shorten(text.Escape(message), longestEvent))
}

func referenceTo(key snapshot.GroupKey) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: key.Owner.APIVersion, Kind: key.Owner.Kind, Namespace: key.Namespace, Name: key.Owner.Name, UID: key.Owner.UID}
}

// signalObserver passes on what the pollers find.
type signalObserver struct {
	log      logr.Logger
	groups   *tracker
	policies *policySource
}

func (o signalObserver) SignalChanged(group snapshot.GroupKey, signal *policy.Signal) {
	o.groups.signalChanged(group, signal.Source.Schedule().MinRewriteInterval.Duration)
}

func (o signalObserver) SignalFailed(signal *policy.Signal, fault error) {
	o.log.Error(fault, "A signal failed", "profile", signal.Profile, "ranker", signal.Ranker)
	o.policies.warn(reasonSignalFailed, fmt.Sprintf("%s in profile %q failed, and pods with no value count as busy: %v", signal.Ranker, signal.Profile, fault))
}
