package study

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// Refusal is how one end turned a request down: with an HTTP status, or else with an alert.
type Refusal struct {
	Status      int
	Alert, From string
}

// answers counts how the ends answered a profile's requests.
type answers struct {
	statuses map[int]int
	Refusals map[Refusal]int
	// Errors holds those of the failures that are no refusal.
	Errors map[string]int
}

func (a answers) count(r *archive.Request) {
	countKnown(a.statuses, r.Status)
	switch {
	case r.OK:
	case r.Status.Value >= http.StatusBadRequest && !r.TTFB.Known:
		a.Refusals[Refusal{Status: r.Status.Value}]++
	case r.Alert != "":
		a.Refusals[Refusal{Alert: r.Alert, From: r.AlertFrom}]++
	default:
		a.Errors[r.Error]++
	}
}

func (a answers) UsualAlert() (usual Refusal) {
	for _, r := range slices.SortedFunc(maps.Keys(a.Refusals), Refusal.Compare) {
		if r.Alert != "" && a.Refusals[r] > a.Refusals[usual] {
			usual = r
		}
	}
	return usual
}

// ShownStatus is the commonest among the failures that a status explains, or else among all requests.
func (a answers) ShownStatus() archive.Optional[int] {
	counts := map[int]int{}
	for r, n := range a.Refusals {
		if r.Status != 0 {
			counts[r.Status] = n
		}
	}
	if len(counts) == 0 {
		counts = a.statuses
	}
	status, known := stats.Mode(counts)
	return archive.Optional[int]{Value: status, Known: known}
}

// Compare orders refusals by status, then by alert.
func (r Refusal) Compare(other Refusal) int {
	return cmp.Or(r.Status-other.Status, cmp.Compare(r.Alert, other.Alert), cmp.Compare(r.From, other.From))
}
