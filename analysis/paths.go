package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// These bound what a finding and a summary spell out.
const (
	mostPaths          = 4
	mostConfigurations = 6
	mostDiagnoses      = 8
)

// pathAxes break a path, or mend it.
var pathAxes = []string{"path_mtu", "icmp", "clamp", "mtu_probing", "middlebox"}

func (p *profile) altersPath() bool {
	return slices.ContainsFunc(pathAxes, func(key string) bool { return !p.atDefault(key) })
}

// brokenByPath reports whether the path that was asked for explains a failure.
func (p *profile) brokenByPath(r *archive.Request) bool {
	return !r.OK && (r.Cause == capture.CauseMTUBlackHole && !p.atDefault("path_mtu") ||
		r.Cause == capture.CauseConnectionReset && !p.atDefault("middlebox") || slices.ContainsFunc(r.Drops, isBlocked))
}

// pathProfiles are all of a study that alters any path, since the rest are its controls.
func (s *Study) pathProfiles() []*profile {
	if !slices.ContainsFunc(s.profiles, (*profile).altersPath) {
		return nil
	}
	return s.profiles
}

func (p *profile) failures() int { return p.classes[classFailed] }

func (p *profile) survival() string {
	switch p.failures() {
	case 0:
		return "yes"
	case p.requests:
		return "no"
	}
	return "partly"
}

func (p *profile) usualDiagnosis() string {
	diagnosis, _ := stats.Mode(p.diagnoses)
	return diagnosis
}

// failureCause is the commonest cause of some profiles' failures.
func failureCause(profiles ...*profile) string {
	counts := map[string]int{}
	for key, found := range pooledTallies(profiles, causesOf) {
		if key.class == classFailed {
			counts[key.cause] += found.count
		}
	}
	cause, _ := stats.Mode(counts)
	return cause
}

func (s *Study) pathsTable() *table.Table {
	profiles := s.pathProfiles()
	t := s.experimentSheet(profiles, nil, textColumns("survived"), numberColumns(0, "successes", "requests"),
		numberColumns(1, "p50_ms"), textColumns("cause", "diagnosis"))
	for _, path := range groupBy(axesOfPaths(), profiles) {
		for _, p := range path {
			cause, _ := p.usualCause()
			if p.failures() > 0 {
				cause = failureCause(p)
			}
			t.add(p, p.distrust, cellsOf(p.survival(), p.requests-p.failures(), p.requests, medianTime(p), cause, p.usualDiagnosis())...)
		}
	}
	return t.finish(append(s.diagnosisNotes(),
		"A profile survived if none of its requests failed. The median is of the successes' time to first byte, or of their connection time where no request is sent.",
		"The cause and the diagnosis are the commonest among the failures. With no failure, the cause is the commonest largest wait.")...)
}

func axesOfPaths() (axes []axis) {
	for _, key := range pathAxes {
		axes = append(axes, axis{key: key})
	}
	return axes
}

func (p *profile) pathWords() string {
	var words []string
	for _, key := range pathAxes {
		if !p.atDefault(key) {
			words = append(words, key+"="+p.on(key))
		}
	}
	return cmp.Or(strings.Join(words, " "), "an unbroken path")
}

func (s *Study) pathsFinding() string {
	profiles := s.pathProfiles()
	if len(profiles) == 0 {
		return ""
	}
	var broken, sound []string
	paths := groupBy(axesOfPaths(), profiles)
	for _, path := range paths {
		if sum(path, (*profile).failures) == 0 {
			sound = append(sound, path[0].pathWords())
		} else {
			broken = append(broken, s.brokenPathSentence(path))
		}
	}
	sentences := []string{fmt.Sprintf("Requests failed on %d of %s.", len(broken), counted(len(paths), "path"))}
	sentences = append(sentences, broken[:min(len(broken), mostPaths)]...)
	if rest := len(broken) - mostPaths; rest > 0 {
		sentences = append(sentences, fmt.Sprintf("The paths table has the other %d.", rest))
	}
	if len(sound) > 0 {
		sentences = append(sentences, fmt.Sprintf("Every request survived with %s.", listedUpTo(mostConfigurations, sound)))
	}
	return strings.Join(sentences, " ")
}

// brokenPathSentence says which configurations failed on one path, and which did not.
func (s *Study) brokenPathSentence(path []*profile) string {
	var clauses []string
	for _, kind := range [][2]string{{"no", "failed"}, {"partly", "sometimes failed"}, {"yes", "survived"}} {
		alike := where(path, func(p *profile) bool { return p.survival() == kind[0] })
		if len(alike) == 0 {
			continue
		}
		var names []string
		for _, own := range groupBy(byConfiguration, alike) {
			name := own[0].configuration()
			// The name alone will do where the other axes made no difference.
			if len(own) == len(where(path, func(p *profile) bool { return p.configuration() == name })) {
				names = append(names, name)
				continue
			}
			for _, p := range own {
				names = append(names, s.setting(p, path))
			}
		}
		clause := listedUpTo(mostConfigurations, names) + " " + kind[1]
		if cause := failureCause(alike...); namesWait(cause) {
			clause += " (most often " + cause + ")"
		}
		clauses = append(clauses, clause)
	}
	return fmt.Sprintf("With %s: %s.", path[0].pathWords(), strings.Join(clauses, "; "))
}

// diagnosisNotes gives each distinct diagnosis once, the commonest first.
func (s *Study) diagnosisNotes() (notes []string) {
	counts, affected := map[string]int{}, map[string][]*profile{}
	for _, p := range s.profiles {
		for diagnosis, n := range p.diagnoses {
			counts[diagnosis] += n
			affected[diagnosis] = append(affected[diagnosis], p)
		}
	}
	diagnoses := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for _, diagnosis := range diagnoses[:min(len(diagnoses), mostDiagnoses)] {
		notes = append(notes, fmt.Sprintf("%s of %s: %s.", counted(counts[diagnosis], "failure"),
			listedUpTo(mostConfigurations, namesOf(affected[diagnosis], (*profile).configuration)), strings.TrimSuffix(diagnosis, ".")))
	}
	if rest := len(diagnoses) - mostDiagnoses; rest > 0 {
		notes = append(notes, fmt.Sprintf("The requests table has every diagnosis, with %d more.", rest))
	}
	return notes
}
