package value

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/xrash/smetrics"
	"golang.org/x/text/width"
)

var inCurlyQuotes = regexp.MustCompile(`^[“”‘’](.*)[“”‘’]$`)

// Plain undoes what word processors and web pages do to a pasted key or value, before
// it is parsed. It is not for a path or a program's argument.
func Plain(text string) string {
	text = strings.TrimSpace(strings.Map(plainRune, text))
	return strings.TrimSpace(inCurlyQuotes.ReplaceAllString(text, "$1"))
}

func plainRune(r rune) rune {
	switch {
	case r == '\t', unicode.Is(unicode.Zs, r):
		return ' '
	case r == '‐', r == '‑', r == '–', r == '−':
		return '-'
	case unicode.Is(unicode.Cf, r):
		return -1
	case width.LookupRune(r).Kind() == width.EastAsianFullwidth:
		return width.LookupRune(r).Folded()
	}
	return r
}

// Quote shows a user's text in a message, at a length that fits one.
func Quote(text string) string {
	const longest = 48
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "..."
	}
	return strconv.Quote(text)
}

// otherWords are too far from the key that they mean for spelling to find it.
var otherWords = map[string]string{
	"delay": "rtt", "latency": "rtt", "rtt_ms": "rtt",
	"loss_pct": "loss", "packet_loss": "loss",
	"cwnd": "initcwnd", "openssl": "stack", "samples": "requests",
	"kem": "group", "curve": "group", "certificate": "cert",
	"concurrency": "workers", "rps": "rate", "payload": "response", "resumption": "session",
	"mtls": "mutual", "server_stack": "stack", "skip": "exclude",
	"pmtu": "path_mtu", "ipv6": "ip", "mss_clamp": "clamp", "preset": "network", "limits": "expect", "median": "p50",
	"mobile": "mobile-4g", "2g": "mobile-2g", "3g": "mobile-3g", "4g": "mobile-4g", "lte": "mobile-lte",
}

// Suggest is the remedy for an unknown word: the nearest known one, or all.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	best, nearest := "", max(1, len(word)/3)+1
	for _, candidate := range known {
		distance := smetrics.WagnerFischer(word, candidate, 1, 1, 1)
		if otherWords[word] == candidate || sameLetters(word, candidate) {
			distance = min(distance, 1)
		}
		if distance < nearest {
			best, nearest = candidate, distance
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %s?", best)
	}
	return "use one of " + strings.Join(known, ", ")
}

// sameLetters finds swapped letters, which edit distance counts twice.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
