//go:build linux

package rig

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/endpoint"
)

// confirm records what the packets show of the session and the handshake's
// features, and what was asked for and is not there.
func (r *Result) confirm(asked endpoint.Config, session string) {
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
		if c.TLS.Version != "TLS 1.3" {
			missing = append(missing, "version")
		}
		sent := func(name string, fromClient bool) bool {
			return slices.ContainsFunc(c.TLS.Messages, func(m capture.Message) bool { return m.Name == name && m.FromClient == fromClient })
		}
		// A resumed handshake has no certificates.
		full := !c.TLS.Resumed
		for _, feature := range []struct {
			name        string
			asked, seen bool
		}{
			{"hrr", asked.HRR && full, c.TLS.HRR},
			{"mutual", asked.Mutual.Cert != "" && full, sent("CertificateVerify", true)},
			{"compression", asked.Compression && full, sent("CompressedCertificate", false)},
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
