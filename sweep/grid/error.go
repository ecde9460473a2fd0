package grid

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xrash/smetrics"
)

// Error is a mistake in a grid or a flag.
type Error struct {
	// Source is the file or the flag, such as "--rtt".
	Source string
	// Line counts from 1, and is 0 for a flag or a file as a whole.
	Line int
	// Message is the cause, then the remedy.
	Message string
}

func (e *Error) Error() string {
	return place{source: e.Source, line: e.Line}.String() + ": " + e.Message
}

// place is where something was typed. The zero place is a default.
type place struct {
	source string
	line   int
	flag   bool
}

func flagPlace(key string) place { return place{source: "--" + key, flag: true} }

func (p place) String() string {
	if p.line == 0 {
		return p.source
	}
	return p.source + ":" + strconv.Itoa(p.line)
}

func (p place) errorf(format string, args ...any) error {
	return &Error{Source: p.source, Line: p.line, Message: fmt.Sprintf(format, args...)}
}

// blame places an error about a key's value. A flag names its key already.
func (p place) blame(key string, err error) error {
	if p.flag {
		return p.errorf("%v", err)
	}
	return p.errorf("%s: %v", key, err)
}

// quote shows a user's text in a message, at a length that fits one.
func quote(text string) string {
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

// suggest is the remedy for an unknown word: the nearest known one, or all.
func suggest(word string, known []string) string {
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
