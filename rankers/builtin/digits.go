package builtin

// digits folds a list of whole numbers, most significant first, into one value that sorts as the list
// does and whose whole part is the first number.
type digits struct{ sum, unit float64 }

// push appends a number that is at most limit.
func (d *digits) push(digit, limit int32) {
	if d.unit == 0 {
		d.sum, d.unit = float64(digit), 1
		return
	}
	d.sum, d.unit = d.sum*float64(limit+1)+float64(digit), d.unit*float64(limit+1)
}

func (d *digits) value() float64 { return d.sum / max(d.unit, 1) }

func digit(fact bool) int32 {
	if fact {
		return 1
	}
	return 0
}
