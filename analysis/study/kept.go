package study

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/cause"
)

const slowestShown = 10

// KeptRequest is a request whose packets the archive holds.
type KeptRequest struct {
	Profile      *Profile
	Batch, Index int
	TTFB         archive.Optional[float64]
	OK           bool
	Cause        string
}

// slowestOfEachCause picks the slowest success of each cause and one failure,
// and fills up with the next slowest.
func slowestOfEachCause(kept []KeptRequest) []KeptRequest {
	slices.SortStableFunc(kept, func(a, b KeptRequest) int { return cmp.Compare(b.TTFB.Value, a.TTFB.Value) })
	var first, rest []KeptRequest
	seen := map[string]bool{cause.None: true}
	for _, r := range kept {
		kind := r.Cause
		if !r.OK {
			kind = ClassFailed
		}
		if !seen[kind] {
			first, seen[kind] = append(first, r), true
		} else if len(rest) < slowestShown {
			rest = append(rest, r)
		}
	}
	return append(first, rest[:min(len(rest), max(0, slowestShown-len(first)))]...)
}

// Slowest picks the requests that are worth a ladder.
func (s *Study) Slowest() []KeptRequest {
	return slowestOfEachCause(lists.Gather(s.Profiles, func(p *Profile) []KeptRequest { return p.kept }))
}

// Replay analyses the request's packets again.
func (k KeptRequest) Replay() (*capture.Connection, error) {
	p := k.Profile
	batches, err := p.Source.Batches(p.Planned.ID)
	if err != nil {
		return nil, err
	}
	for _, b := range batches {
		if at := slices.IndexFunc(b.Requests, func(r archive.Request) bool { return r.Index == k.Index }); b.Index == k.Batch && at >= 0 {
			return inspect.Replay(p.Source.Archive, b, b.Requests[at])
		}
	}
	return nil, fmt.Errorf("%s has no request %d in batch %d", p.Planned.ID, k.Index, k.Batch)
}

// ClientHello is the one message of the client's that ReadMessages gives.
const ClientHello = "ClientHello"

// ReadMessages gives the TLS messages of a clean request, from the archive's sizes or else its packets.
func (p *Profile) ReadMessages() (messages []archive.Message, err error) {
	if len(p.Messages) > 0 {
		return p.Messages, nil
	}
	c, err := p.Clean.Replay()
	if err != nil || c.TLS == nil {
		return nil, cmp.Or(err, fmt.Errorf("request %d shows no TLS", p.Clean.Index))
	}
	for _, m := range c.TLS.Messages {
		if !m.FromClient || m.Name == ClientHello {
			messages = append(messages, archive.Message{Name: m.Name, Bytes: m.Length, Segments: m.Segments, Inferred: m.Inferred})
		}
	}
	return messages, nil
}
