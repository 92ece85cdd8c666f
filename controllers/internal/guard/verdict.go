package guard

// outcome is what became of a DELETE, as a metric's label.
type outcome string

const (
	admitted outcome = "admitted"
	refused  outcome = "refused"
	// wouldRefuse is admitted, since Downrank is paused or in a dry run.
	wouldRefuse outcome = "would_refuse"
	// failedOpen is admitted, since the guard could not do its work.
	failedOpen outcome = "failed_open"
)

// reason is why, as a metric's label.
type reason string

const (
	unguarded    reason = "unguarded"
	notServing   reason = "not_serving"
	notShrinking reason = "not_shrinking"
	bestVictim   reason = "best_victim"
	holdExpired  reason = "hold_expired"
	noValue      reason = "no_value"

	betterVictim reason = "better_victim"
	held         reason = "held"
	handingOver  reason = "handing_over"
	calledOff    reason = "called_off"

	notSynced     reason = "not_synced"
	noPolicy      reason = "no_policy"
	noLeader      reason = "no_leader"
	timedOut      reason = "timeout"
	writeFailed   reason = "write_failed"
	outOfPatience reason = "out_of_patience"
	panicked      reason = "panic"
)

// reasonsByOutcome lists every verdict that there is.
var reasonsByOutcome = map[outcome][]reason{
	admitted:    {unguarded, notServing, notShrinking, bestVictim, holdExpired, noValue},
	refused:     {betterVictim, held, handingOver, calledOff},
	wouldRefuse: {betterVictim, held},
	failedOpen:  {notSynced, noPolicy, noLeader, timedOut, writeFailed, outOfPatience, panicked},
}

// verdict is the answer to one DELETE. Its JSON form goes from the leader to a standby.
type verdict struct {
	Outcome outcome `json:"outcome"`
	Reason  reason  `json:"reason"`
	// Message is set for a refusal.
	Message string `json:"message,omitempty"`
	// writes is nil unless a refusal depends on writes that wake the controller.
	writes *wakeUp
}

func admit(why reason) verdict    { return verdict{Outcome: admitted, Reason: why} }
func failOpen(why reason) verdict { return verdict{Outcome: failedOpen, Reason: why} }

// stopping keeps a hold through a clean handover. The controller's next try reaches another replica, or none.
var stopping = verdict{Outcome: refused, Reason: handingOver, Message: "this Downrank replica is stopping; the next try goes to another"}

// outdated answers a retry that the controller began before it saw its workload grow again. That change has it sync once more.
var outdated = verdict{Outcome: refused, Reason: calledOff, Message: "the scale-down was called off, and the workload has no pod to spare"}
