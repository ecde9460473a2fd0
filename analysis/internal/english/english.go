// Package english words the numbers, profiles and notes that several experiments speak of.
package english

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/pqlab/pqlab/analysis/internal/lists"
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
