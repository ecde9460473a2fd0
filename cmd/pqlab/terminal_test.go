package main

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestEscapesAreSpeltOutHoweverTheyAreWritten(t *testing.T) {
	for size := 1; size < 30; size++ {
		var shown bytes.Buffer
		out := &safeOutput{raw: &shown}
		for piece := range slices.Chunk([]byte("é\x1b[2J\u009b\u202e\r\x9b日\tend\n"), size) {
			if n, err := out.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
		}
		if want := `é\x1b[2J\u009b\u202e\r` + "\ufffd日\tend\n"; shown.String() != want {
			t.Fatalf("in pieces of %d: %q", size, &shown)
		}
	}
}

func TestNoCommandPrintsAnEscapeFromAName(t *testing.T) {
	const name = "a\x1b]0;title\ab"
	for _, args := range [][]string{{"report", name}, {"export", name}, {"ladder", name}, {"pcap", name}, {"archive", "verify", name}} {
		var shown bytes.Buffer
		run(t.Context(), append([]string{"pqlab"}, args...), nil, &shown, &shown)
		if strings.ContainsAny(shown.String(), "\x1b\a") || !strings.Contains(shown.String(), `a\x1b]0;title\ab`) {
			t.Errorf("%q printed %q", args, &shown)
		}
	}
}
