// Package negotiated holds what a profile's packets showed against what the
// profile asked for, so that the gate and the tables cannot disagree on it.
package negotiated

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
)

// Tally counts a profile's requests by what their packets showed.
type Tally struct {
	// Groups and Versions include failures that got as far as the server's choice.
	Groups, Versions map[string]int
	// Seen counts the requests that showed anything, and Departed those that were not as asked.
	Seen, Departed int
	// Untested says that some request went without a post-quantum group, a transport, a
	// session or a feature that the profile is there to test.
	Untested bool

	instead map[string]bool
}

// Count reads the requests of a profile's batches.
func Count(p archive.Profile, batches []archive.Batch) Tally {
	t := Tally{Groups: map[string]int{}, Versions: map[string]int{}, instead: map[string]bool{}}
	for _, b := range batches {
		for i := range b.Requests {
			t.add(p.Axes, &b.Requests[i])
		}
	}
	return t
}

func (t *Tally) add(asked map[string]string, r *archive.Request) {
	askedGroup, askedTransport := asked["group"], cmp.Or(asked["transport"], axis.TCP)
	askedVersion := "TLS " + cmp.Or(asked["tls_version"], axis.Absent("tls_version"))
	otherTransport := r.WireTransport != "" && r.WireTransport != askedTransport
	if r.Group == "" && r.Version == "" && r.WireSession == "" && r.Unconfirmed == "" && !otherTransport {
		return
	}
	t.Seen++
	var instead, unasked []string
	if otherTransport {
		instead, t.Untested = append(instead, r.WireTransport), true
	}
	// Older archives do not name the group in Unconfirmed, so it is compared here.
	if r.Group != "" {
		t.Groups[r.Group]++
		if askedGroup != "" && !strings.EqualFold(r.Group, askedGroup) {
			instead = append(instead, r.Group)
		}
	}
	if r.OK && r.Unconfirmed != "" {
		for missing := range strings.SplitSeq(r.Unconfirmed, "+") {
			switch {
			case missing == "version", missing == "transport":
			case missing == "retry" && strings.Contains(r.WireFeatures, missing):
				unasked = append(unasked, missing)
			case missing == "offer", missing == "accept":
				unasked = append(unasked, "another "+missing)
			case missing == "chain":
				instead, t.Untested = append(instead, "another chain"), true
			case missing == "group":
				instead = append(instead, cmp.Or(r.Group, "no group"))
			case missing != "session" && axis.Of(missing).Has(axis.Handshake):
				instead, t.Untested = append(instead, "no "+missing), true
			default:
				instead, t.Untested = append(instead, cmp.Or(r.WireSession, "another")+" session"), true
			}
		}
	}
	t.Untested = t.Untested || instead != nil && strings.Contains(askedGroup, "MLKEM")
	if strings.Contains(r.WireFeatures, "fallback") {
		unasked = append(unasked, "fallback")
	}
	instead = append(instead, unasked...)
	if r.Version != "" {
		t.Versions[r.Version]++
		if r.Version != askedVersion {
			instead = append(instead, r.Version)
		}
	}
	if instead != nil {
		t.Departed++
	}
	for _, shown := range instead {
		t.instead[shown] = true
	}
}

// Instead names what stood in for what was asked, as in "TLS 1.2+X25519". It is empty where nothing did.
func (t Tally) Instead() string {
	shown := strings.Join(slices.Sorted(maps.Keys(t.instead)), "+")
	if t.Departed > 0 && t.Departed < t.Seen {
		return "partly " + shown
	}
	return shown
}
