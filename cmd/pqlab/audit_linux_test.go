package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"github.com/pqlab/pqlab/analysis/audit"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// withoutKeys copies an archive's captures to plain pcap files, as a production tap would have them.
func withoutKeys(s *site, pattern string) (files []string) {
	matches, err := filepath.Glob(pattern)
	s.must(err)
	for _, match := range matches {
		data, err := os.ReadFile(match)
		s.must(err)
		reader, err := capture.NewReader(bytes.NewReader(data))
		s.must(err)
		var plain bytes.Buffer
		writer := pcapgo.NewWriterNanos(&plain)
		s.must(writer.WriteFileHeader(1<<16, layers.LinkTypeEthernet))
		for p, err := reader.Next(); err == nil; p, err = reader.Next() {
			s.must(writer.WritePacket(gopacket.CaptureInfo{Timestamp: p.Time, CaptureLength: len(p.Data), Length: p.Length}, p.Data))
		}
		files = append(files, match+".pcap")
		s.must(os.WriteFile(match+".pcap", plain.Bytes(), 0o644))
	}
	return files
}

func TestAuditForeseesAndSeesARollout(t *testing.T) {
	t.Parallel()
	need.Root(t)
	stacktest.OpenSSL(t)
	s := newSite(t, "tls: {before: {group: X25519MLKEM768, accept: [X25519MLKEM768, X25519], chain: [rsa2048, rsa2048, rsa2048]},",
		"  after: {group: X25519MLKEM768, accept: [X25519MLKEM768, X25519], chain: [mldsa65, mldsa65, mldsa65]}}",
		"cases: [{transport: [tcp, quic]}, {tls_version: 1.2}]", "requests: 6", "batch: 6", "lanes: 6")
	<-s.sweep().exited
	before, after := withoutKeys(s, s.out+"/profiles/*_before_*/*.server.pcapng"), withoutKeys(s, s.out+"/profiles/*_after_*/*.server.pcapng")
	auditOf := func(args ...string) (a struct {
		Totals      map[string]int
		Projections []audit.Projection
		Comparison  struct {
			LockedOut []audit.LockedOut `json:"locked_out"`
		}
	}) {
		var out, log bytes.Buffer
		docParser.Lock()
		defer docParser.Unlock()
		if code := run(t.Context(), append([]string{"pqlab", "audit", "--format", "json"}, args...), nil, &out, &log); code != 0 {
			t.Fatalf("exit code %d: %s", code, &log)
		}
		s.must(json.Unmarshal(out.Bytes(), &a))
		return a
	}
	was, now := auditOf(before...), auditOf(append(after, "--before", s.out+"/profiles/*_before_*/*.pcap")...)
	if foreseen := was.Projections[0].Targets["mldsa65"]; was.Totals["negotiated_post_quantum"] != 12 || was.Totals["client_version_too_old"] != 6 || foreseen.AblePaying != 12 || foreseen.Unable != 6 {
		t.Errorf("before: %v, with the projection %+v", was.Totals, foreseen)
	}
	if now.Totals["waited_for_amplification_limit"] != 6 || now.Totals["waited_for_congestion_window"] < 6 || now.Projections[0].Targets != nil {
		t.Errorf("after: %v, with the projection %+v", now.Totals, now.Projections)
	}
	if out := now.Comparison.LockedOut; len(out) != 1 || out[0].RefusedAfter != 6 || !strings.Contains(out[0].Client, "TLS 1.2") {
		t.Errorf("locked out: %+v", out)
	}
}
