package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

// refusal is how one end turned a request down: with an HTTP status, or else with an alert.
type refusal struct {
	status      int
	alert, from string
}

// answers counts how the ends answered a profile's requests.
type answers struct {
	statuses map[int]int
	refusals map[refusal]int
	// errors holds those of the failures that are no refusal.
	errors map[string]int
}

func countAnswers(batches []archive.Batch) answers {
	a := answers{map[int]int{}, map[refusal]int{}, map[string]int{}}
	for _, b := range batches {
		for i := range b.Requests {
			r := &b.Requests[i]
			if r.Status.Known {
				a.statuses[r.Status.Value]++
			}
			switch {
			case r.OK:
			case r.Status.Value >= http.StatusBadRequest && !r.TTFB.Known:
				a.refusals[refusal{status: r.Status.Value}]++
			case r.Alert != "":
				a.refusals[refusal{alert: r.Alert, from: r.AlertFrom}]++
			default:
				a.errors[r.Error]++
			}
		}
	}
	return a
}

func (a answers) usualAlert() (usual refusal) {
	for _, r := range slices.SortedFunc(maps.Keys(a.refusals), refusal.compare) {
		if r.alert != "" && a.refusals[r] > a.refusals[usual] {
			usual = r
		}
	}
	return usual
}

// shownStatus is the commonest among the failures that a status explains, or else among all requests.
func (a answers) shownStatus() archive.Optional[int] {
	counts := map[int]int{}
	for r, n := range a.refusals {
		if r.status != 0 {
			counts[r.status] = n
		}
	}
	if len(counts) == 0 {
		counts = a.statuses
	}
	status, known := stats.Mode(counts)
	return archive.Optional[int]{Value: status, Known: known}
}

func (r refusal) compare(other refusal) int {
	return cmp.Or(r.status-other.status, cmp.Compare(r.alert, other.alert), cmp.Compare(r.from, other.from))
}

func (p *profile) clientName() string {
	if !p.atDefault("client_command") {
		return "the client " + p.on("client_command")
	}
	stack := p.on("client_stack")
	if p.atDefault("client_stack") {
		stack = p.on("stack")
	}
	return "pqlab's client on " + stack
}

func (p *profile) serverName() string {
	if !p.atDefault("server_command") {
		return "the server " + p.on("server_command")
	}
	return "pqlab's server on " + p.on("stack")
}

// refusalSentences name each pair of ends that did not get along, alerts first.
// A broken path has a finding of its own.
func (s *Study) refusalSentences() []string {
	var alerts, others []string
	ends := []axis{{key: "stack"}, {key: "client_stack"}, {key: "client_command"}, {key: "server_command"}, {key: "tls"}}
	for _, pool := range groupBy(ends, s.profiles) {
		refusals, errors := map[refusal]int{}, map[string]int{}
		for _, p := range pool {
			for r, n := range p.refusals {
				refusals[r] += n
			}
			for text, n := range p.errors {
				errors[text] += n
			}
		}
		p, requests := pool[0], sum(pool, func(p *profile) int { return p.requests })
		opening := "With " + p.on("tls")
		if p.on("group") != "" && p.on("cert") != "" {
			opening += fmt.Sprintf(" (%s, %s)", p.on("group"), p.on("cert"))
		}
		failed := func(n int) string { return fmt.Sprintf("%s of %s failed.", thousands(n), counted(requests, "request")) }
		for _, r := range slices.SortedFunc(maps.Keys(refusals), refusal.compare) {
			if r.status == 0 {
				alerts = append(alerts, fmt.Sprintf("%s, %s could not connect to %s: the %s sent the alert %s, and %s",
					opening, p.clientName(), p.serverName(), cmp.Or(r.from, "connection's other end"), r.alert, failed(refusals[r])))
			} else {
				others = append(others, fmt.Sprintf("%s, %s answered %s with HTTP status %d, and %s", opening, p.serverName(), p.clientName(), r.status, failed(refusals[r])))
			}
		}
		if text, _ := stats.Mode(errors); len(refusals) == 0 && sum(pool, (*profile).failures) == requests && !slices.ContainsFunc(pool, (*profile).altersPath) {
			others = append(others, fmt.Sprintf("%s, every request of %s to %s failed, most often with: %s.", opening, p.clientName(), p.serverName(), strings.TrimSuffix(text, ".")))
		}
	}
	sentences := append(alerts, others...)
	if rest := len(sentences) - mostDiagnoses; rest > 0 {
		return append(sentences[:mostDiagnoses], fmt.Sprintf("The profiles table has %d more like these.", rest))
	}
	return sentences
}
