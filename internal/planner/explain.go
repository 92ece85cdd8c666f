package planner

import "slices"

// Score is one ranker's part in a pod's place, at the moment that the pod was picked.
type Score struct {
	Ranker string `json:"ranker"`
	Tier   int32  `json:"tier"`
	// Raw is nil if the ranker abstained.
	Raw        *float64 `json:"raw"`
	Normalised float64  `json:"normalised"`
	Weighted   float64  `json:"weighted"`
}

// explain plays the order again, and notes for each place which ranker put its pod ahead of the rest.
func (c *contest) explain(order []int, places []Place, detail Detail) {
	f := c.start()
	for at, pod := range order {
		place := &places[at]
		switch decider := f.assess(pod, place, detail); {
		case decider != nil:
			place.Ranker, place.Reason = decider.Name, decider.reason(pod)
		case at == len(order)-1:
			place.Reason = "the last pod that Downrank ranks"
		default:
			place.Reason = "ties with all later pods"
		}
		f.remove(pod)
	}
}

// abstentions says why each ranker that needs no signal has no value for any pod.
func (c *contest) abstentions() (notes []string) {
	for i, col := range c.columns {
		if col.Independent != nil && col.Signal == nil && !c.tells[i] && col.values[0] == abstained {
			notes = append(notes, col.Name+" abstains for every pod: "+col.Independent.Reason(col.group.Candidates[0], col.group.Now))
		}
	}
	return notes
}

// assess returns the first ranker that rules out other pods, a guard only if no other does.
func (f *field) assess(pod int, place *Place, detail Detail) (decider *judge) {
	f.best = append(f.best[:0], f.live...)
	rivals := f.best
	undecided := func() bool { return decider == nil || decider.Traits.Guard && decider.value(pod) == 0 }
	for start := 0; start < len(f.judges) && (detail == WithScores || undecided()); {
		stage := f.judges[start].stage
		var leader *judge
		var lead float64
		for ; start < len(f.judges) && f.judges[start].stage == stage; start++ {
			j := &f.judges[start]
			score, ahead := f.score(j, pod, rivals, detail)
			if detail == WithScores && j.inPolicy() {
				place.Scores = append(place.Scores, score)
			}
			if ahead > lead {
				leader, lead = j, ahead
			}
		}
		if leader != nil && undecided() {
			decider = leader
		}
		if at := slices.IndexFunc(f.tiers, func(judges []judge) bool { return judges[0].stage == stage }); at >= 0 {
			rivals = f.narrow(f.tiers[at], rivals)
		}
	}
	return decider
}

// score also returns by how many weighted points the ranker puts the pod ahead of the weakest rival.
func (f *field) score(j *judge, pod int, rivals []*class, detail Detail) (score Score, ahead float64) {
	score = Score{Ranker: j.Name, Tier: j.Tier}
	if j.Dependent != nil && j.simulation == nil {
		return score, 0
	}
	observed := f.observe(*j, 0, rivals)
	weakest := observed.low
	if observed.someAbstain {
		weakest = abstained
	}
	observed = observed.fixedFor(j.column)
	score.Normalised = observed.normalise(j.value(pod))
	score.Weighted = j.Weight * score.Normalised
	if detail == WithScores && j.value(pod) != abstained {
		score.Raw = new(j.raw(pod))
	}
	return score, score.Weighted - j.Weight*observed.normalise(weakest)
}

// raw is the ranker's own value, before any threshold, within what JSON can hold.
func (j *judge) raw(pod int) float64 {
	var value float64
	if j.simulation != nil {
		value, _ = j.simulation.Value(pod)
	} else {
		value, _ = j.Independent.Value(j.group.Candidates[pod], j.group.Now)
	}
	return max(-largestValue, min(value, largestValue))
}

func (j *judge) reason(pod int) string {
	if j.simulation != nil {
		return j.simulation.Reason(pod)
	}
	return j.Independent.Reason(j.group.Candidates[pod], j.group.Now)
}
