package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const primitiveAxis = "primitive"

var operationNames = []string{"keygen", "encaps", "decaps", "sign", "verify"}

// users returns the profiles whose handshakes use a timed algorithm, the least
// impaired first. They agree with the timing on every axis that it has: an
// imported one has little more than a stack and a host.
func (s *Study) users(timing *profile, algorithm string) []*profile {
	axes := s.axesBut([]string{"response", "link"})
	users := where(s.profiles, func(p *profile) bool {
		leaf, _, _ := strings.Cut(p.on("cert"), "+")
		return p.source == timing.source && p.calm() && p.hasTimes() && p.atDefault("session") &&
			(strings.EqualFold(algorithm, p.on("group")) || strings.EqualFold(algorithm, leaf)) &&
			!slices.ContainsFunc(axes, func(a axis) bool { return a.value(timing) != "" && a.value(timing) != a.value(p) })
	})
	slices.SortStableFunc(users, func(a, b *profile) int {
		return cmp.Or(cmp.Compare(a.asked("rtt_ms"), b.asked("rtt_ms")), cmp.Compare(a.asked("mtu"), b.asked("mtu")))
	})
	return users
}

// layers is an operation beside the connections of one configuration that uses it.
type layers struct {
	// timing has the configuration's name on its axes.
	timing    *profile
	operation archive.Operation
	median    stats.Estimate
	// connection sends no request and request does. Either may be nil.
	connection, request *profile
}

func (s *Study) layers() (all []layers) {
	for _, timing := range s.primitives {
		for _, operation := range timing.operations {
			alone := layers{timing: timing, operation: operation, median: stats.Median(slices.Sorted(slices.Values(operation.Micros)))}
			configurations := groupBy([]axis{{key: "tls"}}, s.users(timing, operation.Algorithm))
			if len(configurations) == 0 {
				all = append(all, alone)
			}
			for _, users := range configurations {
				l := alone
				l.timing = new(*timing)
				l.timing.planned.Axes = maps.Clone(timing.planned.Axes)
				l.timing.planned.Axes["tls"] = users[0].on("tls")
				for _, p := range users {
					if p.sendsNoRequest() {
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

func medianTime(p *profile) float64 {
	if p == nil {
		return math.NaN()
	}
	times, _ := p.times()
	return stats.Percentile(times, 0.5)
}

func (s *Study) primitivesTable() *table.Table {
	axes := slices.DeleteFunc(s.axesBut([]string{"group", "cert", "chain"}), func(a axis) bool {
		return !slices.Contains([]string{"stack", "tls", "repeat", "host", "archive"}, a.key) && len(valuesOn(a.key, s.primitives)) < 2
	})
	t := newSheet(axes, slices.Concat(textColumns("algorithm", "operation"), numberColumns(0, "timings"), estimateColumns(1, "median", "_us"),
		numberColumns(2, "connection_ms", "ttfb_ms")))
	for _, l := range s.layers() {
		beside := where([]*profile{l.connection, l.request}, func(p *profile) bool { return p != nil })
		flags := flagIf(flagIf(nil, !l.median.Bounded(), flagFewSamples), slices.ContainsFunc(beside, (*profile).flagged), flagFlagged)
		t.add(l.timing, flags, cellsOf(l.operation.Algorithm, l.operation.Name, len(l.operation.Micros), l.median, medianTime(l.connection), medianTime(l.request))...)
	}
	return t.finish("Times of single cryptographic operations, in microseconds, taken outside any connection. Beside each stand the medians of a configuration " +
		"that uses the algorithm on the same stack: the time of a connection that sends no request, and the time to first byte.")
}

// handshakeOperations gives each profile the median, in µs, of each operation
// of its handshake. Making a certificate's key is not one.
func (s *Study) handshakeOperations() map[*profile]map[string]float64 {
	medians := map[*profile]map[string]float64{}
	for _, l := range s.layers() {
		for _, p := range []*profile{l.connection, l.request} {
			if p == nil || l.operation.Name == "keygen" && !strings.EqualFold(l.operation.Algorithm, p.on("group")) {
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

func (s *Study) primitivesFinding() string {
	medians := s.handshakeOperations()
	most := 0
	for _, operations := range medians {
		most = max(most, len(operations))
	}
	if most == 0 {
		return ""
	}
	// A stack that cannot time some operation would understate the sum.
	series := s.lastSeries(where(s.profiles, func(p *profile) bool { return len(medians[p]) == most }), "response")
	var operations, wholes []string
	total := 0.0
	for _, name := range operationNames {
		if micros, timed := medians[series[0]][name]; timed {
			operations, total = append(operations, fmt.Sprintf("%s %.0f", name, micros)), total+micros
		}
	}
	for _, p := range series {
		_, measure := p.times()
		wholes = append(wholes, fmt.Sprintf("a median %s of %.1f ms", measureWords[measure], medianTime(p)))
	}
	return fmt.Sprintf("For %s, the operations took %s µs. Once each, that is %.2f ms, beside %s.",
		s.setting(series[0], slices.Collect(maps.Keys(medians)), "response"), listed(operations), total/1000, listed(wholes))
}
