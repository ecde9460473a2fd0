package analysis

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/pqlab/pqlab/internal/stats"
)

func thousands(n int) string { return message.NewPrinter(language.English).Sprintf("%d", n) }

// counted puts a number before a noun whose plural takes an s.
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return thousands(n) + " " + noun + "s"
}

// roughly spells a count that is known to two digits.
func roughly(n float64) string {
	switch {
	case n >= 1e12:
		return "a trillion or more"
	case n >= 1e6:
		return message.NewPrinter(language.English).Sprintf("%v million", n/1e6)
	}
	return thousands(int(n))
}

// listed joins words as a sentence does.
func listed(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// listedUpTo counts the words that it has no room for.
func listedUpTo(most int, words []string) string {
	if len(words) <= most {
		return listed(words)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
}

// shareOf spells a share that never rounds to all or nothing unless it is.
func shareOf(part, whole int) string {
	share, decimals := percent(part, whole), 0
	for part > 0 && part < whole && min(share, 100-share)*math.Pow10(decimals) < 1 {
		decimals++
	}
	return strconv.FormatFloat(share, 'f', decimals, 64) + "%"
}

// withInterval spells a difference, and says so where its sign is in doubt.
func withInterval(e stats.Estimate, unit string) string {
	switch {
	case !e.Bounded():
		return fmt.Sprintf("%+.2f %s (too few requests for an interval)", e.Value, unit)
	case !e.ExcludesZero():
		return fmt.Sprintf("%+.2f %s (%+.2f to %+.2f, which includes zero)", e.Value, unit, e.Low, e.High)
	}
	return fmt.Sprintf("%+.2f %s (%+.2f to %+.2f)", e.Value, unit, e.Low, e.High)
}

// span spells the range of some values.
func span(format string, least, most float64) string {
	low, high := fmt.Sprintf(format, least), fmt.Sprintf(format, most)
	if low == high {
		return low
	}
	return low + " to " + high
}
