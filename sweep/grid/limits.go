package grid

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/token"
)

// Limits on a grid, far above real use. docs/grids.md states them.
const (
	maxBytes    = 128 << 10
	maxKeyBytes = 128
	maxDepth    = 32
	// maxValues and maxTextBytes count every alias as what it stands for.
	maxValues    = 10_000
	maxTextBytes = 256 << 10

	// The whole grid, before exclude.
	maxProfiles      = 100_000
	maxBatches       = 500_000 // so that their lines fit an archive's SHA256SUMS
	maxTotalRequests = 1_000_000_000

	maxRequests = 10_000_000
	// maxBatch bounds what a lane holds in memory.
	maxBatch     = 100_000
	maxRules     = 100
	maxChain     = 8
	maxFileBytes = 16 << 20
)

// checkTokens runs before the parser, which copies into every value the whole
// path of keys above it, and into every key the keys that follow it.
func (r *reader) checkTokens(tokens token.Tokens) error {
	var open []*token.Token
	var indents []int
	line, dashes, values := 0, 0, 0
	for i, t := range tokens {
		if t.Position.Line != line {
			line, dashes = t.Position.Line, 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			open = append(open, t)
		case token.SequenceEndType, token.MappingEndType:
			open = open[:max(0, len(open)-1)]
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
			values++
		case token.CollectEntryType, token.AnchorType, token.TagType:
			values++
		case token.MappingValueType:
			if i == 0 {
				break
			}
			key := tokens[i-1]
			if len(key.Value) > maxKeyBytes {
				return r.place(key).errorf("the key %s is longer than %d bytes; shorten it", quote(key.Value), maxKeyBytes)
			}
			if values++; len(open) == 0 {
				values++ // in braces, a comma counts the key
				outer, _ := slices.BinarySearch(indents, key.Position.Column)
				indents = append(indents[:outer], key.Position.Column)
			}
		case token.InvalidType:
			return nil // The parser explains it.
		}
		if len(indents)+len(open)+dashes > maxDepth {
			return tooDeep(r.place(t))
		}
		if values > maxValues {
			return tooMany(r.place(t))
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		return r.place(last).errorf("the %s opened here is never closed; add its closing bracket", last.Value)
	}
	return nil
}

// count adds to what has been read.
func (r *reader) count(at place, more extent) error {
	r.read = extent{r.read.values + more.values, r.read.bytes + more.bytes}
	switch {
	case r.read.values > maxValues:
		return tooMany(at)
	case r.read.bytes > maxTextBytes:
		return at.errorf("more than %d KiB of text, with aliases expanded; split the grid", maxTextBytes>>10)
	}
	return nil
}

func tooDeep(at place) error {
	return at.errorf("nested more than %d deep, where a grid needs a few levels; check the brackets and the indentation", maxDepth)
}

func tooMany(at place) error {
	return at.errorf("more than %d values, with aliases expanded; split the grid", maxValues)
}

// checkSize refuses a grid that is too large to plan, before it is expanded.
func (g *Grid) checkSize(dimensions []dimension, at places) error {
	profiles := 1
	for _, d := range dimensions {
		if profiles *= len(d.choices); profiles > maxProfiles {
			return d.choices[0].at.blame(d.key, fmt.Errorf("takes the grid past %d profiles; use fewer values, or split the grid", maxProfiles))
		}
	}
	switch {
	case g.Requests+g.Warmup > maxTotalRequests/profiles:
		larger := "requests"
		if g.Warmup > g.Requests {
			larger = "warmup"
		}
		return at[larger].errorf("%d profiles of %d requests and %d to warm up take the grid past %d requests; lower %s, or split the grid", profiles, g.Requests, g.Warmup, maxTotalRequests, larger)
	case g.Batches() > maxBatches/profiles:
		return cmp.Or(at["requests"], at["batch"]).errorf("%d profiles of %d batches take the grid past %d batches; raise batch, lower requests, or split the grid", profiles, g.Batches(), maxBatches)
	}
	return nil
}
