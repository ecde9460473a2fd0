//go:build linux

package rig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/endpoint"
)

// chains has the length of each certificate that a server was given to choose from, or to send in place of its own.
type chains struct{ first, fallback []int }

func (r *Rig) weighChains() error {
	if r.setup.Reissued == nil && r.setup.Endpoint.Fallback.Cert == "" {
		return nil
	}
	first, firstErr := r.setup.Endpoint.Credentials.Chain()
	fallback, err := r.setup.Endpoint.Fallback.Chain()
	for _, cert := range first.Sent {
		r.given.first = append(r.given.first, len(cert.Raw))
	}
	for _, cert := range fallback.Sent {
		r.given.fallback = append(r.given.fallback, len(cert.Raw))
	}
	return cmp.Or(firstErr, err)
}

// served tells which chain a full handshake had. Without keys, only a flight that is too short for the first shows anything.
func (c chains) served(t *capture.TLS) (fallback, neither bool) {
	switch {
	case c.first == nil:
		return false, false
	case len(t.Chain) > 0:
		isFirst := t.Chain[0].Bytes == c.first[0]
		fallback = !isFirst && c.fallback != nil && t.Chain[0].Bytes == c.fallback[0]
		return fallback, !isFirst && !fallback
	}
	var whole int
	for _, length := range c.first {
		whole += length
	}
	short := 0 < t.ServerFlightBytes && t.ServerFlightBytes < whole
	return short && c.fallback != nil, short && c.fallback == nil
}

// offeredAsAsked allows for a client that leaves out of a TLS 1.2 hello what only TLS 1.3 has.
func offeredAsAsked(asked endpoint.Config, offered []string) bool {
	differs := func(group string) bool { return asked.TLS12 && strings.Contains(group, "MLKEM") }
	return asked.Offer == nil || asked.Offer[0] == endpoint.DefaultOffer ||
		slices.Equal(slices.DeleteFunc(slices.Clone(asked.Offer), differs), slices.DeleteFunc(slices.Clone(offered), differs))
}

// confirm records what the packets show of the session and the handshake's
// features, and what was asked for and is not there.
func (r *Result) confirm(asked endpoint.Config, given chains, session string) {
	record, c := &r.Record, r.Connection
	switch {
	case c == nil:
		return
	case r.kept:
		record.WireSession = endpoint.KeptAlive
	case c.TLS == nil || !c.TLS.Complete:
		return
	case c.TLS.EarlyData == "accepted":
		record.WireSession = endpoint.ZeroRTT
	case c.TLS.Resumed:
		record.WireSession = endpoint.Resumed
	default:
		record.WireSession = endpoint.Fresh
	}
	var seen, missing []string
	if record.WireSession != session {
		missing = append(missing, session)
	}
	if (c.QUIC != nil) != asked.QUIC {
		missing = append(missing, "transport")
	}
	// A Retry costs a round trip, so one that nobody asked for is named too.
	retried := c.QUIC != nil && c.QUIC.Retry
	if retried {
		seen = append(seen, "retry")
	}
	if retried != asked.Retry {
		missing = append(missing, "retry")
	}
	if c.TLS != nil {
		if c.TLS.Group != asked.Group {
			missing = append(missing, "group")
		}
		if c.TLS.Version != map[bool]string{false: "TLS 1.3", true: "TLS 1.2"}[asked.TLS12] {
			missing = append(missing, "version")
		}
		if !offeredAsAsked(asked, c.TLS.OfferedGroups) {
			missing = append(missing, "offer")
		}
		if asked.Accept != nil && c.TLS.Group != "" && !slices.Contains(asked.Accept, c.TLS.Group) {
			missing = append(missing, "accept")
		}
		sent := func(name string, fromClient bool) bool {
			return slices.ContainsFunc(c.TLS.Messages, func(m capture.Message) bool { return m.Name == name && m.FromClient == fromClient })
		}
		// A resumed handshake has no certificates.
		full := !c.TLS.Resumed
		fallback, neither := given.served(c.TLS)
		if neither && full {
			missing = append(missing, "chain")
		}
		for _, feature := range []struct {
			name        string
			asked, seen bool
		}{
			{"hrr", asked.HRR && full, c.TLS.HRR},
			{"mutual", asked.Mutual.Cert != "" && full, sent("CertificateVerify", true)},
			{"compression", asked.Compression && full, sent("CompressedCertificate", false)},
			{"fallback", false, fallback && full},
		} {
			if feature.seen {
				seen = append(seen, feature.name)
			} else if feature.asked {
				missing = append(missing, feature.name)
			}
		}
	}
	record.WireFeatures, record.Unconfirmed = strings.Join(seen, "+"), strings.Join(missing, "+")
}
