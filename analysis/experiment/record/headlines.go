package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// Headlines are what a reader must know before any figure. They open the summary and the findings.
func Headlines(s *study.Study) []string {
	sentences := refusalSentences(s)
	if wire := wireValidity(s); wire.fail {
		sentences = append(sentences, wire.detail)
	}
	return append(sentences, browserSentences(s)...)
}

// refusalSentences name each pair of ends that did not get along, alerts first.
// A broken path has a finding of its own.
func refusalSentences(s *study.Study) []string {
	var alerts, others []string
	for _, pool := range study.GroupBy(append(axis.Columns(axis.End), "tls"), s.Profiles) {
		refusals := lists.Pool(pool, func(p *study.Profile) map[study.Refusal]int { return p.Refusals })
		errors := lists.Pool(pool, func(p *study.Profile) map[string]int { return p.Errors })
		p, requests := pool[0], lists.Sum(pool, func(p *study.Profile) int { return p.Requests })
		opening := "With " + p.On("tls")
		if p.On("group") != "" && p.On("cert") != "" {
			opening += fmt.Sprintf(" (%s, %s)", p.On("group"), p.On("cert"))
		}
		failed := func(n int) string {
			return fmt.Sprintf("%s of %s failed.", english.Thousands(n), english.Counted(requests, "request"))
		}
		for _, r := range slices.SortedFunc(maps.Keys(refusals), study.Refusal.Compare) {
			if r.Status == 0 {
				alerts = append(alerts, fmt.Sprintf("%s, %s could not connect to %s: the %s sent the alert %s, and %s",
					opening, english.ClientName(p), english.ServerName(p), cmp.Or(r.From, "connection's other end"), r.Alert, failed(refusals[r])))
			} else {
				others = append(others, fmt.Sprintf("%s, %s answered %s with HTTP status %d, and %s", opening, english.ServerName(p), english.ClientName(p), r.Status, failed(refusals[r])))
			}
		}
		if text, _ := stats.Mode(errors); len(refusals) == 0 && lists.Sum(pool, (*study.Profile).Failures) == requests && !slices.ContainsFunc(pool, (*study.Profile).AltersPath) {
			others = append(others, fmt.Sprintf("%s, every request of %s to %s failed, most often with: %s.", opening, english.ClientName(p), english.ServerName(p), strings.TrimSuffix(text, ".")))
		}
	}
	sentences := append(alerts, others...)
	if rest := len(sentences) - english.MostDiagnoses; rest > 0 {
		return append(sentences[:english.MostDiagnoses], fmt.Sprintf("The profiles table has %d more like these.", rest))
	}
	return sentences
}

// browserSentences say where a user's server keeps its post-quantum group from browsers.
func browserSentences(s *study.Study) (sentences []string) {
	for _, p := range lists.Where(s.Profiles, func(p *study.Profile) bool { return p.AsAsked() && study.PostQuantum.MatchString(p.On("group")) }) {
		for _, group := range p.BrowserGroups {
			if group == "none" {
				sentences = append(sentences, fmt.Sprintf("With %s, %s refuses a client that offers what browsers offer.", p.On("tls"), english.ServerName(p)))
			} else if !study.PostQuantum.MatchString(group) {
				sentences = append(sentences, fmt.Sprintf("With %s, %s gives %s to a client that offers what browsers offer.", p.On("tls"), english.ServerName(p), group))
			}
		}
	}
	sentences = lists.Distinct(sentences)
	return slices.Clip(sentences[:min(len(sentences), english.MostDiagnoses)])
}
