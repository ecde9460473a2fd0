// Package english words the numbers, profiles and notes that several experiments speak of.
package english

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/internal/terms"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/stats"
)

// Thousands spells a count with commas.
func Thousands(n int) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

// Counted puts a number before a noun whose plural takes an s.
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Thousands(n) + " " + noun + "s"
}

// roughly spells a count that is known to two digits.
func roughly(n float64) string {
	switch {
	case n >= 1e12:
		return "a trillion or more"
	case n >= 1e6:
		return message.NewPrinter(language.English).Sprintf("%v million", n/1e6)
	}
	return Thousands(int(n))
}

// Listed joins words as a sentence does.
func Listed(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// ListedUpTo counts the words that it has no room for.
func ListedUpTo(most int, words []string) string {
	if len(words) <= most {
		return Listed(words)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
}

// ShareOf spells a share that never rounds to all or nothing unless it is.
func ShareOf(part, whole int) string {
	share, decimals := stats.Percent(part, whole), 0
	for part > 0 && part < whole && min(share, 100-share)*math.Pow10(decimals) < 1 {
		decimals++
	}
	return strconv.FormatFloat(share, 'f', decimals, 64) + "%"
}

// WithInterval spells a difference, and says so where its sign is in doubt.
func WithInterval(e stats.Estimate, unit string) string {
	switch {
	case !e.Bounded():
		return fmt.Sprintf("%+.2f %s (too few requests for an interval)", e.Value, unit)
	case !e.ExcludesZero():
		return fmt.Sprintf("%+.2f %s (%+.2f to %+.2f, which includes zero)", e.Value, unit, e.Low, e.High)
	}
	return fmt.Sprintf("%+.2f %s (%+.2f to %+.2f)", e.Value, unit, e.Low, e.High)
}

// Span spells the range of some values.
func Span(format string, values []float64) string {
	low, high := fmt.Sprintf(format, slices.Min(values)), fmt.Sprintf(format, slices.Max(values))
	if low == high {
		return low
	}
	return low + " to " + high
}

// Terms are the words that hold for the transports of some profiles.
func Terms(profiles ...*study.Profile) terms.Words {
	return terms.Of(study.ValuesOn("transport", profiles)...)
}

// Profiles counts profiles.
func Profiles(n int) string { return Counted(n, "profile") }

// MostNamed bounds how many configurations or archives one finding spells out.
const MostNamed = 2

// These bound what a finding and a summary spell out.
const (
	MostPaths          = 4
	MostConfigurations = 6
	MostDiagnoses      = 8
)

// Paragraph joins the sentences that are not empty.
func Paragraph(sentences ...string) string { return strings.Join(lists.WithoutBlanks(sentences), " ") }

// Configuration is what a sentence calls the profile's TLS configuration.
func Configuration(p *study.Profile) string { return OnWire(p.On("tls"), p.On(axis.Wire)) }

// Configurations lists what some profiles' configurations are called, each name once.
func Configurations(profiles []*study.Profile) []string {
	return lists.Distinct(lists.Map(profiles, Configuration))
}

// OnWire names a TLS configuration together with what its packets showed instead, if anything.
func OnWire(name, instead string) string {
	if axis.AtDefault(axis.Wire, instead) {
		return name
	}
	return name + " [wire: " + instead + "]"
}

// Setting names a profile among others: its configuration, and its value on
// each axis that tells them apart, except those named.
func Setting(s *study.Study, p *study.Profile, among []*study.Profile, except ...string) string {
	set := lists.Where(s.AxesBut(slices.Concat(axis.Columns(axis.TLS), except, []string{axis.Wire})...), func(key string) bool { return p.On(key) != "" })
	if telling := study.Varying(set, among); len(telling) > 0 {
		return Configuration(p) + " (" + strings.Join(Conditions(p, telling), ", ") + ")"
	}
	return Configuration(p)
}

// Conditions spells a profile's values on some axes, as in "mtu=1280".
func Conditions(p *study.Profile, axes []string) []string {
	return lists.Map(axes, func(key string) string { return key + "=" + cmp.Or(p.On(key), "(unset)") })
}

// LossWords spells a profile's rate of loss.
func LossWords(p *study.Profile) string {
	if p.LossAsymmetric() {
		return p.On("loss_pct") + "% loss (" + p.On("uplink_loss_pct") + "% towards the server)"
	}
	return p.On("loss_pct") + "% loss"
}

// AtLoss is a phrase to follow a noun, or empty where the loss is unknown.
func AtLoss(p *study.Profile) string {
	if p.On("loss_pct") == "" {
		return ""
	}
	return " at " + LossWords(p)
}

// ClientName names the profile's client in a sentence.
func ClientName(p *study.Profile) string {
	if !p.AtDefault("client_command") {
		return "the client " + p.On("client_command")
	}
	stack := p.On("client_stack")
	if p.AtDefault("client_stack") {
		stack = p.On("stack")
	}
	return "pqlab's client on " + stack
}

// ServerName names the profile's server in a sentence.
func ServerName(p *study.Profile) string {
	if !p.AtDefault("server_command") {
		return "the server " + p.On("server_command")
	}
	return "pqlab's server on " + p.On("stack")
}

// MeasureWords spells what Profile.TimesName gives.
var MeasureWords = map[string]string{"connection": "connection time", "ttfb": "time to first byte"}
