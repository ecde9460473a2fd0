package chart

import (
	"math"
	"slices"
	"strconv"
)

// Axis maps values to one side of a panel.
type Axis struct {
	label string
	// from lies at the left or the bottom.
	from, to float64
	log      bool
	// named says that the ticks are names, and need no rules across the panel.
	named bool
	ticks []tick
}

// tick is minor if it has no label.
type tick struct {
	value float64
	label string
}

// Linear runs from zero to a round number that no value exceeds. It ignores NaN.
func Linear(label string, values ...float64) Axis { return linear(label, 0, values) }

// Counts is Linear with ticks at whole numbers.
func Counts(label string, values ...float64) Axis { return linear(label, 1, values) }

func linear(label string, finestStep float64, values []float64) Axis {
	_, most := positiveRange(values)
	return stepped(label, 0, most, finestStep)
}

// stepped covers a range in about five round steps.
func stepped(label string, least, most, finestStep float64) Axis {
	step := math.Pow10(int(math.Floor(math.Log10((most - least) / 6))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (most-least)/(step*factor) <= 6 || factor == 10 {
			step = max(step*factor, finestStep)
			break
		}
	}
	first, last := math.Floor(least/step), math.Ceil(most/step-1e-9)
	a := Axis{label: label, from: first * step, to: last * step}
	for i := first; i <= last; i++ {
		a.ticks = append(a.ticks, tick{i * step, Number(i * step)})
	}
	return a
}

// Log spans the positive values, from one round number to another.
func Log(label string, values ...float64) Axis {
	least, most := positiveRange(values)
	if most/least < 2 { // too narrow for a tick at each leading digit
		a := stepped(label, 0.97*least, 1.03*most, 0)
		a.log = true
		return a
	}
	labelled := []int{1, 2, 5}
	if most/least > 300 {
		labelled = []int{1}
	} else if most/least < 4 {
		labelled = []int{1, 2, 3, 4, 5, 6, 7, 8, 9}
	}
	a := Axis{label: label, log: true}
	for power := int(math.Floor(math.Log10(least))) - 1; a.to == 0; power++ {
		for digit := 1; digit <= 9 && a.to == 0; digit++ {
			t := tick{value: float64(digit) * math.Pow10(power)}
			if slices.Contains(labelled, digit) {
				t.label = Number(t.value)
			}
			// A wide axis has labels enough, wherever it ends.
			if canEnd := t.label != "" || most/least > 20; canEnd && t.value < least*0.95 {
				a.from, a.ticks = t.value, nil
			} else if canEnd && t.value >= most*0.999999 {
				a.to = t.value
			}
			a.ticks = append(a.ticks, t)
		}
	}
	return a
}

// Levels puts names at 0, 1, 2 and so on.
func Levels(label string, names ...string) Axis {
	a := Axis{label: label, from: -0.5, to: float64(len(names)) - 0.5, named: true}
	for i, name := range names {
		a.ticks = append(a.ticks, tick{float64(i), name})
	}
	return a
}

// Reversed runs the other way, so that a list reads from the top.
func (a Axis) Reversed() Axis {
	a.from, a.to = a.to, a.from
	return a
}

// Number spells a value without an exponent or the noise of arithmetic.
func Number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 10, 64), 64) // it was a float
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// fraction is how far along the axis a value lies. One beyond it lies at the edge.
func (a Axis) fraction(value float64) float64 {
	along := (value - a.from) / (a.to - a.from)
	if a.log {
		along = math.Log(max(value, 0)/a.from) / math.Log(a.to/a.from)
	}
	return min(max(along, 0), 1)
}

func positiveRange(values []float64) (least, most float64) {
	least = math.Inf(1)
	for _, value := range values {
		if value > 0 && !math.IsInf(value, 1) {
			least, most = min(least, value), max(most, value)
		}
	}
	if most == 0 {
		return 1, 1
	}
	return least, most
}
