package gate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// notAsAsked says how the records show something other than the profile, if
// they do. A user's programs may well settle on another classical group, on
// TLS 1.2 or on the fallback chain. Their figures can be judged, but not compared.
func (s *sample) notAsAsked(compared bool) string {
	name := s.profile.Axes["tls"]
	workers, _ := strconv.Atoi(s.profile.Axes["workers"]) // "none" asks for no load
	switch {
	case s.wire.Untested, compared && s.wire.Departed > 0:
		return fmt.Sprintf("%s was not measured as asked: the wire shows %s, in %d of %d requests; configure both ends for the profile, or change the profile to match",
			name, s.wire.Instead(), s.wire.Departed, s.requests)
	case s.peakOpen.Known && s.peakOpen.Value < workers:
		return fmt.Sprintf("%s was not measured as asked: at most %d of its %d workers ran at once", name, s.peakOpen.Value, workers)
	case s.generator != "":
		return fmt.Sprintf("%s was not measured as asked: the load generator was the bottleneck: %s", name, s.generator)
	}
	return ""
}

func (l bound) judgeGroup(s *sample) (Verdict, string) {
	var seen []string
	only := true
	for _, group := range slices.Sorted(maps.Keys(s.wire.Groups)) {
		only = only && strings.EqualFold(group, l.Group)
		seen = append(seen, fmt.Sprintf("%s in %d", group, s.wire.Groups[group]))
	}
	detail := fmt.Sprintf("negotiated %s of %d requests", strings.Join(seen, " and "), s.requests)
	if seen == nil {
		detail = "the packets show no negotiated group"
	}
	if !only {
		return Unmet, detail
	}
	// pqlab's clients offer one group, which says nothing of what a user's server prefers.
	if !axis.AtDefault("server_command", s.profile.Axes["server_command"]) {
		const browser = "a client that offers what browsers offer, with key shares for both X25519MLKEM768 and X25519,"
		for _, group := range slices.Sorted(maps.Keys(s.browserGroups)) {
			if group == "none" {
				return Unmet, fmt.Sprintf("%s, but %s was refused", detail, browser)
			} else if group != "" && !strings.EqualFold(group, l.Group) {
				return Unmet, fmt.Sprintf("%s, but %s got %s", detail, browser, group)
			}
		}
		if s.browserGroups[""] > 0 {
			return Undecided, fmt.Sprintf("%s, but the archive does not record what %s gets; measure again", detail, browser)
		}
	}
	switch {
	case seen == nil:
		return Undecided, detail
	case s.groupless > 0:
		return Undecided, fmt.Sprintf("%s; the packets of %d show no group", detail, s.groupless)
	}
	return Met, detail
}

func (l bound) judgeStatus(s *sample) (Verdict, string) {
	var seen []string
	only, unread := s.unanswered == 0, s.requests-s.unanswered-stats.Total(s.statuses)
	for _, status := range slices.Sorted(maps.Keys(s.statuses)) {
		only = only && slices.Contains(l.Statuses, status)
		seen = append(seen, fmt.Sprintf("status %d in %d", status, s.statuses[status]))
	}
	if s.unanswered > 0 {
		seen = append(seen, fmt.Sprintf("no response in %d", s.unanswered))
	}
	if unread > 0 {
		seen = append(seen, fmt.Sprintf("no status that could be read in %d", unread))
	}
	detail := fmt.Sprintf("%s of %d requests", strings.Join(seen, " and "), s.requests)
	if only && unread > 0 {
		return Undecided, detail
	}
	return metIf(only), detail
}
