package cost

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

// Primitives asks what the cryptography itself costs.
var Primitives = question.Question{
	ID: "primitives", Heading: "Primitives",
	Sentence: "What each algorithm's own operations cost, beside the time of a whole connection and the time to first byte.",
	Tables:   []question.Table{{Name: "primitives", Build: PrimitivesTable, Title: "Cryptographic operations"}},
	Finding:  primitivesFinding, Rank: 6,
}

// OperationNames are those of a handshake, in its order.
var OperationNames = []string{"keygen", "encaps", "decaps", "sign", "verify"}

// users returns the profiles whose handshakes use a timed algorithm, the least
// impaired first. They agree with the timing on every axis that it has: an
// imported one has little more than a stack and a host.
func users(s *study.Study, timing *study.Profile, algorithm string) []*study.Profile {
	axes := s.AxesBut("response", "link")
	users := lists.Where(s.Profiles, func(p *study.Profile) bool {
		leaf, _, _ := strings.Cut(p.On("cert"), "+")
		return p.Source == timing.Source && p.Calm() && p.HasTimes() && p.AtDefault("session") &&
			(strings.EqualFold(algorithm, p.On("group")) || strings.EqualFold(algorithm, leaf)) &&
			!slices.ContainsFunc(axes, func(key string) bool { return timing.On(key) != "" && timing.On(key) != p.On(key) })
	})
	slices.SortStableFunc(users, func(a, b *study.Profile) int {
		return cmp.Or(cmp.Compare(a.Asked("rtt_ms"), b.Asked("rtt_ms")), cmp.Compare(a.Asked("mtu"), b.Asked("mtu")))
	})
	return users
}

// layers is an operation beside the connections of one configuration that uses it.
type layers struct {
	// timing has the configuration's name on its axes.
	timing    *study.Profile
	operation archive.Operation
	median    stats.Estimate
	// connection sends no request and request does. Either may be nil.
	connection, request *study.Profile
}

func allLayers(s *study.Study) (all []layers) {
	for _, timing := range s.Primitives {
		for _, operation := range timing.Operations {
			alone := layers{timing: timing, operation: operation, median: stats.Median(slices.Sorted(slices.Values(operation.Micros)))}
			configurations := study.GroupBy([]string{"tls"}, users(s, timing, operation.Algorithm))
			if len(configurations) == 0 {
				all = append(all, alone)
			}
			for _, users := range configurations {
				l := alone
				l.timing = new(*timing)
				l.timing.Planned.Axes = maps.Clone(timing.Planned.Axes)
				l.timing.Planned.Axes["tls"] = users[0].On("tls")
				for _, p := range users {
					if p.SendsNoRequest() {
						l.connection = cmp.Or(l.connection, p)
					} else {
						l.request = cmp.Or(l.request, p)
					}
				}
				all = append(all, l)
			}
		}
	}
	return all
}

func medianIfAny(p *study.Profile) float64 {
	if p == nil {
		return math.NaN()
	}
	return p.MedianTime()
}

// PrimitivesTable sets each timed operation beside the connections that use it.
func PrimitivesTable(s *study.Study) *table.Table {
	// A timing has no path, so of the axes that are always shown it keeps those that name something.
	axes := lists.Where(s.AxesBut(axis.Columns(axis.PartOfTLS)...), func(key string) bool {
		return key == "repeat" || axis.Of(key).Has(axis.Name) && !axis.Of(key).Has(axis.SetByMap) || len(study.ValuesOn(key, s.Primitives)) > 1
	})
	t := sheet.New(s, axes, sheet.Text("algorithm", "operation"), sheet.Numbers(0, "timings"), sheet.Estimate(1, "median", "_us"),
		sheet.Numbers(2, "connection_ms", "ttfb_ms"))
	for _, l := range allLayers(s) {
		beside := lists.Where([]*study.Profile{l.connection, l.request}, func(p *study.Profile) bool { return p != nil })
		flags := sheet.FlagIf(sheet.FlagIf(nil, !l.median.Bounded(), sheet.FewSamples), slices.ContainsFunc(beside, sheet.Flagged), sheet.DrawsOnFlagged)
		t.Add(l.timing, flags, l.operation.Algorithm, l.operation.Name, len(l.operation.Micros), l.median, medianIfAny(l.connection), medianIfAny(l.request))
	}
	return t.Finish("Times of single cryptographic operations, in microseconds, taken outside any connection. Beside each stand the medians of a configuration " +
		"that uses the algorithm on the same stack: the time of a connection that sends no request, and the time to first byte.")
}

// HandshakeOperations gives each profile the median, in µs, of each operation
// of its handshake. Making a certificate's key is not one.
func HandshakeOperations(s *study.Study) map[*study.Profile]map[string]float64 {
	medians := map[*study.Profile]map[string]float64{}
	for _, l := range allLayers(s) {
		for _, p := range []*study.Profile{l.connection, l.request} {
			if p == nil || l.operation.Name == "keygen" && !strings.EqualFold(l.operation.Algorithm, p.On("group")) {
				continue
			}
			if medians[p] == nil {
				medians[p] = map[string]float64{}
			}
			medians[p][l.operation.Name] = l.median.Value
		}
	}
	return medians
}

func primitivesFinding(s *study.Study) string {
	medians := HandshakeOperations(s)
	most := 0
	for _, operations := range medians {
		most = max(most, len(operations))
	}
	if most == 0 {
		return ""
	}
	// A stack that cannot time some operation would understate the sum.
	series := s.LastSeries(lists.Where(s.Profiles, func(p *study.Profile) bool { return len(medians[p]) == most }), "response")
	var operations []string
	total := 0.0
	for _, name := range OperationNames {
		if micros, timed := medians[series[0]][name]; timed {
			operations, total = append(operations, fmt.Sprintf("%s %.0f", name, micros)), total+micros
		}
	}
	wholes := lists.Map(series, func(p *study.Profile) string {
		return fmt.Sprintf("a median %s of %.1f ms", english.MeasureWords[p.TimesName()], p.MedianTime())
	})
	return fmt.Sprintf("For %s, the operations took %s µs. Once each, that is %.2f ms, beside %s.",
		english.Setting(s, series[0], slices.Collect(maps.Keys(medians)), "response"), english.Listed(operations), total/1000, english.Listed(wholes))
}
