package loss

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/maptext"
	"github.com/pqlab/pqlab/analysis/internal/predict"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/table"
)

// ErrNoMaps says that a study has no loss map for what was asked.
var ErrNoMaps = errors.New("there is no loss map to show")

// MapQuery asks about a study's loss maps.
type MapQuery struct {
	// Profiles holds IDs of planned profiles, whose maps are shown. Nil means all.
	Profiles []string
	// LossPct replaces those profiles' loss rates, in percent, if set.
	LossPct []float64
	// BudgetMS, if set, asks at what loss p99 passes it.
	BudgetMS float64
}

// WriteMaps writes loss maps and their predictions, as "text" or "json". It
// returns ErrNoMaps if the query matches none.
func WriteMaps(s *study.Study, w io.Writer, format string, q MapQuery) (err error) {
	defer table.Catch(&err)
	if format != "text" && format != "json" {
		return fmt.Errorf("there is no format %q; choose from text, json", format)
	}
	asked := func(m *study.LossMap) []archive.Profile {
		return slices.DeleteFunc(slices.Clone(m.Source.Manifest.Profiles), func(p archive.Profile) bool {
			return q.Profiles != nil && !slices.Contains(q.Profiles, p.ID) || !study.Serves(m.Stored, p)
		})
	}
	wanted := func(m *study.LossMap) bool { return len(asked(m)) > 0 }
	maps, all := lists.Where(s.Maps, wanted), lists.Where(searched(s), wanted)
	if len(all) == 0 {
		return ErrNoMaps
	}
	content := maptext.Content{
		Packets: tableOfMaps(s, maps), Budgets: tableOfBudgets(s, maps, q.BudgetMS), Titles: titlesOf(s, all),
		Predictions: tableOfPredictions(s, maps, func(m *study.LossMap) []float64 {
			if q.LossPct != nil {
				return q.LossPct
			}
			return m.LossesOf(asked(m))
		}),
	}
	if format == "json" {
		return writeTogether(w, []string{"hangs", "packets", "predictions", "budgets"}, tableOfHangs(s, all), content.Packets, content.Predictions, content.Budgets)
	}
	if err := writeHangs(w, all, content.Titles); err != nil || len(maps) == 0 {
		return err
	}
	return maptext.Write(w, content)
}

// writeHangs opens the text with the losses that failed a request, or says that none hangs.
func writeHangs(w io.Writer, maps []*study.LossMap, titles map[string]string) error {
	var out strings.Builder
	for i, h := range unrecovered(maps) {
		label := "Undecided"
		if h.Fate() == archive.Hangs {
			label = "HANG"
		}
		fmt.Fprintf(&out, "%s: %s\n%s\n", label, table.Visible(titles[h.in.Stored.ID]), maptext.Wrap(table.Visible(english.Sentence(h.sentence()))))
		if h.Diagnosis != "" {
			fmt.Fprintln(&out, maptext.Wrap(table.Visible(english.Sentence(h.Diagnosis))))
		}
		fmt.Fprintf(&out, "To repeat it:\n  %s\n\n", inspect.Repeat(h.Suspect))
		if c := inspect.ReplaySuspect(h.Suspect); c != nil && i < mostHangLadders && ladder.Text(&out, c) == nil {
			out.WriteString("\n")
		}
	}
	// A map of an earlier release did not look.
	if out.Len() == 0 && !slices.ContainsFunc(maps, func(m *study.LossMap) bool { return m.Stored.Patience == 0 || len(m.Stored.Spans) < 2 }) {
		out.WriteString("No hang: the request recovers from the loss of any one packet before its first byte.\n\n")
	}
	for _, h := range suspectsOf(maps, archive.Recovers) {
		fmt.Fprintf(&out, "%s\n\n", maptext.Wrap(table.Visible(titles[h.in.Stored.ID]+": "+h.sentence()+".")))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// titlesOf names each map, by its ID.
func titlesOf(s *study.Study, maps []*study.LossMap) map[string]string {
	titles := map[string]string{}
	for _, m := range maps {
		words := []string{m.On("stack"), m.On("tls"), "mtu " + m.On("mtu"), "rtt " + m.On("rtt_ms") + " ms"}
		varying := study.Varying(s.AxesBut(axis.Columns(axis.Fixed|axis.TLS)...), lists.Map(maps, func(m *study.LossMap) *study.Profile { return m.Profile }))
		for _, key := range s.AxesBut(axis.Columns(axis.Fixed | axis.TLS)...) {
			telling := key == "transport" || axis.Of(key).Has(axis.Command)
			if slices.Contains(varying, key) || telling && !axis.AtDefault(key, m.On(key)) {
				words = append(words, key+" "+m.On(key))
			}
		}
		titles[m.Stored.ID] = strings.Join(words, ", ")
	}
	return titles
}

func tableOfBudgets(s *study.Study, maps []*study.LossMap, budgetMS float64) *table.Table {
	t := sheet.New(s, s.AxesBut(axis.Columns(axis.SpannedByMap)...), sheet.Text("map"), sheet.Numbers(0, "budget_ms"), sheet.Estimate(3, "passed_at", "_pct"), sheet.Text("answer"))
	if budgetMS <= 0 {
		return t.Finish()
	}
	for _, m := range maps {
		at := m.Model.Crossing(0.99, budgetMS).Percent()
		answer := fmt.Sprintf("p99 passes %g ms at %.3g%% loss [%.3g, %.3g]", budgetMS, at.Value, at.Low, at.High)
		switch {
		case at.Value == 0:
			answer = fmt.Sprintf("p99 is past %g ms with no loss at all", budgetMS)
		case math.IsInf(at.Low, 1):
			answer = fmt.Sprintf("p99 stays within %g ms up to %g%% loss", budgetMS, 100*predict.MostLoss)
		case math.IsInf(at.High, 1):
			answer = fmt.Sprintf("p99 stays within %g ms up to %.3g%% loss; the map has explored too little to say more", budgetMS, at.Low)
		}
		t.Add(m.Profile, flags(m), m.Stored.ID, budgetMS, at, answer)
	}
	return t.Finish()
}

// writeTogether writes one JSON object, with each table's rows under a name, and all their notes.
func writeTogether(w io.Writer, names []string, tables ...*table.Table) error {
	var out bytes.Buffer
	notes := []string{}
	for i, t := range tables {
		var one bytes.Buffer
		var parts struct {
			Notes []string
			Rows  json.RawMessage
		}
		if err := errors.Join(t.Write(&one, "json"), json.Unmarshal(one.Bytes(), &parts)); err != nil {
			return err
		}
		fmt.Fprintf(&out, "%q: %s,\n", names[i], parts.Rows)
		notes = append(notes, parts.Notes...)
	}
	encoded, err := json.Marshal(notes)
	if err == nil {
		_, err = fmt.Fprintf(w, "{%s\"notes\": %s}\n", &out, encoded)
	}
	return err
}
