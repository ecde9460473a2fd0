package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/table"
)

// Provenance asks what measured the results.
var Provenance = question.Question{
	ID: "provenance", Heading: "Provenance",
	Sentence: "What measured these results, as the archive recorded it.",
	Tables:   []question.Table{{Name: "provenance", Build: provenanceTable, Title: "Software, hosts and settings"}},
}

var priorityWords = map[string]string{"denied": "normal, because real-time priority was denied"}

func provenanceTable(s *study.Study) *table.Table {
	t := sheet.New(s, nil, sheet.Text("archive", "item", "value"))
	for _, from := range s.Sources {
		// A lone archive goes by its own name, so that moving it changes nothing.
		name, m := from.Dir, from.Manifest
		if len(s.Sources) == 1 {
			name = cmp.Or(m.Name, "archive")
		}
		said := map[[2]string]bool{}
		add := func(item, value string) {
			if key := [2]string{item, value}; value != "" && !said[key] {
				said[key] = true
				t.Say(name, item, value)
			}
		}
		add("name", m.Name)
		add("format", strconv.Itoa(m.Format))
		if m.Seed != 0 {
			add("seed", strconv.FormatUint(m.Seed, 10))
		}
		add("profiles", fmt.Sprintf("%d measured of %d planned", len(m.Profiles)-len(from.Unmeasured), len(m.Profiles)))
		settings := m.PublicSettings()
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			add("grid "+key, settings[key])
		}
		for _, p := range lists.Where(s.Profiles, func(p *study.Profile) bool { return p.Source == from }) {
			for _, priority := range p.Priorities {
				add("priority of the endpoints", cmp.Or(priorityWords[priority], priority))
			}
		}
		for _, run := range from.Runs {
			describeRun(run, add)
		}
	}
	return t.Finish("What several runs have in common is listed once.")
}

func describeRun(run archive.Run, add func(item, value string)) {
	if run.Started.IsZero() {
		add("run", run.ID)
	} else {
		add("run", run.ID+", started "+run.Started.UTC().Format(time.RFC3339))
	}
	add("pqlab version", run.Version)
	add("command", strings.Join(run.Command, " "))
	host := run.Host
	add("host", host.Name)
	on := " of " + cmp.Or(host.Name, "the host")
	add("kernel"+on, host.Kernel)
	add("CPU"+on, host.CPU)
	if host.CPUs > 0 {
		add("CPUs"+on, strconv.Itoa(host.CPUs))
	}
	add("governor"+on, host.Governor)
	var settings []string
	for _, key := range slices.Sorted(maps.Keys(host.TCP)) {
		settings = append(settings, key+"="+strings.Join(strings.Fields(host.TCP[key]), " "))
	}
	add("TCP settings"+on, strings.Join(settings, ", "))
	for _, stack := range run.Stacks {
		add("stack "+stack.Name, stack.Version)
		add("provider of "+stack.Name, stack.ProviderVersion)
		add("liboqs of "+stack.Name, stack.LiboqsVersion)
		for _, file := range slices.Sorted(maps.Keys(stack.SHA256)) {
			add("SHA-256 of "+file+" in "+stack.Name, stack.SHA256[file])
		}
	}
}
