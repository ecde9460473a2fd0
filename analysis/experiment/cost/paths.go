package cost

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
	"github.com/pqlab/pqlab/internal/table"
)

// Paths asks what survives a broken path.
var Paths = question.Question{
	ID: "paths", Heading: "Broken paths",
	Sentence: "Which configurations survive a smaller path MTU or a middlebox, and for those that do not, what vanished and why.",
	Tables:   []question.Table{{Name: "paths", Build: pathsTable, Title: "Survival on each path", Open: true}},
	Finding:  pathsFinding, Rank: 1,
}

// pathProfiles are all of a study that alters any path, since the rest are its controls.
func pathProfiles(s *study.Study) []*study.Profile {
	if !s.Any((*study.Profile).AltersPath) {
		return nil
	}
	return s.Profiles
}

func survival(p *study.Profile) string {
	switch p.Failures() {
	case 0:
		return "yes"
	case p.Requests:
		return "no"
	}
	return "partly"
}

func pathsTable(s *study.Study) *table.Table {
	profiles := pathProfiles(s)
	t := sheet.For(s, profiles, nil, sheet.Text("survived"), sheet.Numbers(0, "successes", "requests"),
		sheet.Numbers(1, "p50_ms"), sheet.Text("cause", "diagnosis"))
	for _, path := range study.GroupBy(append(axis.Columns(axis.Path), "transport"), profiles) {
		for _, p := range path {
			cause, _ := p.UsualCause()
			if p.Failures() > 0 {
				cause = study.FailureCause(p)
			}
			t.Add(p, sheet.Distrust(p), survival(p), p.Requests-p.Failures(), p.Requests, p.MedianTime(), cause, p.Diagnoses)
		}
	}
	return t.Finish(append(english.DiagnosisNotes(s, len(s.Profiles)),
		"A profile survived if none of its requests failed. The median is of the successes' time to first byte, or of their connection time where no request is sent.",
		"The cause and the diagnosis are the commonest among the failures. With no failure, the cause is the commonest largest wait.")...)
}

func pathWords(s *study.Study, p *study.Profile) string {
	words := cmp.Or(strings.Join(english.Conditions(p, p.Altered(axis.Path)), " "), "an unbroken path")
	if s.Any((*study.Profile).QUIC) {
		words += " over " + english.Terms(p).Transport
	}
	return words
}

func pathsFinding(s *study.Study) string {
	profiles := pathProfiles(s)
	if len(profiles) == 0 {
		return ""
	}
	var broken, sound []string
	paths := study.GroupBy(append(axis.Columns(axis.Path), "transport"), profiles)
	for _, path := range paths {
		if lists.Sum(path, (*study.Profile).Failures) == 0 {
			sound = append(sound, pathWords(s, path[0]))
		} else {
			broken = append(broken, brokenPathSentence(s, path))
		}
	}
	sentences := []string{fmt.Sprintf("Requests failed on %d of %s.", len(broken), english.Counted(len(paths), "path"))}
	sentences = append(sentences, broken[:min(len(broken), english.MostPaths)]...)
	if rest := len(broken) - english.MostPaths; rest > 0 {
		sentences = append(sentences, fmt.Sprintf("The paths table has the other %d.", rest))
	}
	if len(sound) > 0 {
		sentences = append(sentences, fmt.Sprintf("Every request survived with %s.", english.ListedUpTo(english.MostConfigurations, sound)))
	}
	return strings.Join(sentences, " ")
}

// brokenPathSentence says which configurations failed on one path, and which did not.
func brokenPathSentence(s *study.Study, path []*study.Profile) string {
	var clauses []string
	for _, kind := range [][2]string{{"no", "failed"}, {"partly", "sometimes failed"}, {"yes", "survived"}} {
		alike := lists.Where(path, func(p *study.Profile) bool { return survival(p) == kind[0] })
		if len(alike) == 0 {
			continue
		}
		var names []string
		for _, own := range study.GroupBy(study.ByConfiguration, alike) {
			name := english.Configuration(own[0])
			// The name alone will do where the other axes made no difference.
			if len(own) == len(lists.Where(path, func(p *study.Profile) bool { return english.Configuration(p) == name })) {
				names = append(names, name)
				continue
			}
			for _, p := range own {
				names = append(names, english.Setting(s, p, path))
			}
		}
		clause := english.ListedUpTo(english.MostConfigurations, names) + " " + kind[1]
		if why := study.FailureCause(alike...); why != "" && !cause.Is(why, cause.NoAnswer) {
			clause += " (most often " + why + ")"
		}
		clauses = append(clauses, clause)
	}
	return fmt.Sprintf("With %s: %s.", pathWords(s, path[0]), strings.Join(clauses, "; "))
}
