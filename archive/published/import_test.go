package published

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
)

// All fixtures are synthetic: they have the published layout and made-up numbers.
const (
	laptop = "data/raw/openssl-3.5.0/"
	server = "data/raw/lab-server/openssl-3.4.1/"
	lossy  = "-netem-http-fullpqc_mtu1280_rtt50_loss0p5.json"

	speedRecord = `{"environment": {"openssl_version": "3.4.1"}, "results": [
		{"algorithm": "ML-DSA-65", "operations": {"verify": {"timings_us": [4]}, "sign": {"timings_us": [9, 8]}}},
		{"algorithm": "mlkem768+mldsa65", "is_tls": true, "operations": {"handshake": {"timings_us": [30000]}}}],
		"tls_details": [{"kem_algorithm": "mlkem768", "sig_algorithm": "mldsa65", "success_count": 1, "fail_count": 1},
		{"kem_algorithm": "mlkem512", "sig_algorithm": "mldsa65", "success_count": 9, "fail_count": 1}]}`
	captureRecord = `{"connections": [
		{"client_to_server": {"total_payload_bytes": 9}, "server_to_client": {"total_payload_bytes": 100}},
		{"client_to_server": {"total_payload_bytes": 400, "segments_with_payload": 3}, "retransmissions": 0,
		 "server_to_client": {"total_payload_bytes": 900, "segments_with_payload": 4, "tls_records": [
			{"content_type": "handshake", "length": 100}, {"content_type": "change_cipher_spec", "length": 1},
			{"content_type": "application_data", "length": 20}, {"content_type": "application_data", "length": 500, "segments_spanned": 2},
			{"content_type": "application_data", "length": 200}, {"content_type": "application_data", "length": 49},
			{"content_type": "application_data", "length": 250}]}}]}`
	captureInfo = `{"capture_info": {"kem_algorithm": "X25519", "sig_algorithm": "rsa:2048", "mtu": 1400}}`
)

func httpRecord(ttfbMicros int) string {
	return fmt.Sprintf(`{"metadata": {"samples": 2, "warm_up": 3, "run_duration_s": 9, "measured_duration_s": 2.5},
		"tls": {"key_exchange": "X25519"},
		"samples": [{"ok": true, "ttfb_us": %d, "total_us": null}, {"ok": false, "ttfb_us": 7, "error": "timeout"}]}`, ttfbMicros)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func tree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	return root
}

// imported imports some sources, and returns each batch by its host and some axes.
func imported(t *testing.T, axes string, sources ...string) (Summary, map[string]archive.Batch) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "out")
	s, err := Import(t.Context(), Options{Sources: sources, Dir: dir})
	must(t, err)
	v, err := archive.Verify(dir)
	if err != nil || !v.Intact() || v.CompleteProfiles != s.Profiles || v.Requests != s.Requests {
		t.Fatalf("verdict %+v, %v", v, err)
	}
	a, err := archive.Open(dir)
	must(t, err)
	batches := map[string]archive.Batch{}
	for _, p := range a.Manifest.Profiles {
		held, err := a.Batches(p.ID)
		must(t, err)
		run := a.Runs[slices.IndexFunc(a.Runs, func(r archive.Run) bool { return r.ID == held[0].Run })]
		if !strings.Contains(run.Credit, "Dubetskyy") || !strings.Contains(run.Credit, "CC BY 4.0") {
			t.Errorf("credit %q", run.Credit)
		}
		key := run.Host.Name
		for axis := range strings.FieldsSeq(axes) {
			key += "," + p.Axes[axis]
		}
		batches[key] = held[0]
	}
	return s, batches
}

func TestEveryKindOfRecord(t *testing.T) {
	root := tree(t, map[string]string{
		"results/18-http-openssl-hybrid.json":                       "outside data/raw",
		laptop + "18-http-openssl-hybrid.json":                      httpRecord(1000),
		laptop + "19-http-openssl-hybrid-session.json":              httpRecord(2000),
		laptop + "23-http-openssl-pqc-mlkem768.json":                httpRecord(3000),
		laptop + "35-http-openssl-fullpqc-mlkem768-mldsa65.json":    httpRecord(4000),
		laptop + "37-http-native-x25519mlkem768.json":               httpRecord(5000),
		laptop + "61-capacity-http-hybrid_c1.json":                  httpRecord(6000),
		server + "99" + lossy:                                       httpRecord(7500),
		server + "100" + lossy:                                      httpRecord(8000),
		"data/raw/openssl-3.4.1/100" + lossy:                        httpRecord(7500),
		laptop + "07-mldsa-oqs.json":                                speedRecord,
		laptop + "packetization/baseline_mtu1400/analysis.json":     captureRecord,
		laptop + "packetization/baseline_mtu1400/metadata.json":     captureInfo,
		server + "packetization/baseline_mtu1400/analysis.json":     "",
		laptop + "netem-pcaps/hybrid_mtu1500/analysis.json":         "",
		laptop + "21-http-playwright-chromium.json":                 "",
		"data/raw/unsupported/openssl-3.5.0/31-http-openssl-x.json": "",
	})
	s, batches := imported(t, "stack tls link mtu rtt_ms loss_pct repeat session workers response primitive", root)
	equal(t, "imported", s.Imported, map[string]int{"HTTP": 5, "capacity": 1, "impairment": 2, "speed": 1, "packetization": 1})
	equal(t, "reasons to skip", len(s.Skipped), 5)
	equal(t, "faults", len(s.Damaged)+len(s.Doubtful), 0)
	equal(t, "profiles", len(batches), 11)
	failure := archive.Request{Index: 1, Error: "timeout"}
	for key, ttfb := range map[string]float64{
		"laptop,openssl-3.5.0,hybrid,loopback,,0,0,1,fresh,,,":              1,
		"laptop,openssl-3.5.0,hybrid,loopback,,0,0,1,resumed,,,":            2,
		"laptop,openssl-3.5.0,mlkem768-rsa2048,loopback,,0,0,1,fresh,,,":    3,
		"laptop,openssl-3.5.0,fullpqc,loopback,,0,0,1,fresh,,,":             4,
		"laptop,openssl-3.5.0,hybrid,loopback,,0,0,2,fresh,,,":              5,
		"laptop,openssl-3.5.0,hybrid,loopback,,0,0,1,fresh,1,,":             6,
		"lab-server,openssl-3.4.1+oqs,fullpqc,netem,1280,50,0.5,1,fresh,,,": 7.5,
		"laptop,openssl-3.4.1+oqs,fullpqc,netem,1280,50,0.5,1,fresh,,,":     7.5,
	} {
		equal(t, key, batches[key].Requests, []archive.Request{{OK: true, TTFB: archive.Known(ttfb)}, failure})
		equal(t, key+" seconds", batches[key].Seconds, 2.5)
	}
	equal(t, "operations", batches["laptop,openssl-3.4.1+oqs,,,,,,1,,,,mldsa65"].Operations, []archive.Operation{
		{Algorithm: "mldsa65", Name: "sign", Micros: []float64{9, 8}}, {Algorithm: "mldsa65", Name: "verify", Micros: []float64{4}},
	})
	equal(t, "connections", batches["laptop,openssl-3.4.1+oqs,fullpqc,loopback,,0,0,1,fresh,,none,"].Requests, []archive.Request{
		{OK: true, Total: archive.Known(30.0)}, {Index: 1, Error: "failed, for a reason that was not recorded"},
	})
	captured := batches["laptop,openssl-3.5.0,classical,veth,1400,0,0,1,fresh,,none,"]
	equal(t, "segments", captured.Requests, []archive.Request{{
		OK: true, ClientPayloadSegments: archive.Known(3), ServerPayloadSegments: archive.Known(4), ServerFlightBytes: archive.Known(900),
	}})
	equal(t, "certificate", captured.Messages[3], archive.Message{Name: "Certificate", Bytes: 500, Segments: 2, Inferred: true})
}

func TestAnyPartKeepsItsHostAndIsChecked(t *testing.T) {
	name, text := server+"99"+lossy, httpRecord(1000)
	root := tree(t, map[string]string{
		name:              strings.ReplaceAll(text, "\n", "\r\n"),
		"data/SHA256SUMS": fmt.Sprintf("%x  %s\r\n", sha256.Sum256([]byte(text)), strings.TrimPrefix(name, "data/")),
	})
	for _, part := range []string{".", "data", "data/raw", "data/raw/lab-server", server, name} {
		s, batches := imported(t, "stack", filepath.Join(root, part), filepath.Join(root, name))
		equal(t, part, []int{s.Profiles, s.Checked, len(s.Damaged)}, []int{1, 1, 0})
		equal(t, part, batches["lab-server,openssl-3.4.1+oqs"].Source, name)
	}
}

func TestMovedRecordsAndCopies(t *testing.T) {
	text := `{"environment": {"openssl_version": "3.5.0", "cpu_model": "Intel(R) Core(TM) Ultra 9 285"},
		"metadata": {"groups": "X25519"}, "samples": [{"ok": true, "ttfb_us": 1}]}`
	s, batches := imported(t, "stack tls", tree(t, map[string]string{
		"18-http-openssl-hybrid.json": text, "openssl-3.5.0/18-http-openssl-hybrid.json": text,
	}))
	equal(t, "requests", len(batches["lab-server,openssl-3.5.0,hybrid"].Requests), 1)
	equal(t, "skipped", s.Skipped, map[string]int{"copies of an imported record": 1})
	equal(t, "warnings of the wrong group", len(s.Doubtful), 1)
}

func TestDamagedRecordIsNamedAndNotReplaced(t *testing.T) {
	for problem, text := range map[string]string{
		"do not match SHA256SUMS": httpRecord(1),
		"not JSON":                httpRecord(1)[:40],
		"not a JSON object":       "[]",
		"no samples":              "null",
		"metadata.samples says":   `{"metadata": {"samples": 2}, "samples": [{"ok": false}]}`,
		"whether it is ok":        `{"samples": [{"ttfb_us": 1}]}`,
		"missing or not positive": `{"samples": [{"ok": true, "ttfb_us": null}]}`,
		"cannot be the string":    `{"samples": [{"ok": true, "ttfb_us": "1"}]}`,
		"limit of 1000000 values": `{"samples": [` + strings.Repeat("{},", 1_000_000) + `{}]}`,
		"larger than the limit":   httpRecord(1) + strings.Repeat(" ", 16<<20),
	} {
		files := map[string]string{server + "99" + lossy: text, server + "100" + lossy: httpRecord(2), laptop + "99" + lossy: httpRecord(3)}
		if strings.Contains(problem, "SHA") {
			files["data/SHA256SUMS"] = fmt.Sprintf("%064x  raw/lab-server/openssl-3.4.1/99%s\n", 0, lossy)
		}
		s, _ := imported(t, "", tree(t, files))
		if s.Profiles != 1 || len(s.Damaged) != 1 || !strings.HasSuffix(s.Damaged[0].File, "99"+lossy) || !strings.Contains(s.Damaged[0].Problem, problem) {
			t.Errorf("%s: %+v", problem, s)
		}
	}
}

func TestLinksAreNotFollowed(t *testing.T) {
	outside := tree(t, map[string]string{laptop + "1" + lossy: httpRecord(1)})
	root := tree(t, map[string]string{server + "1" + lossy: httpRecord(2)})
	must(t, os.Symlink(filepath.Join(outside, laptop), filepath.Join(root, "data/raw/openssl-3.5.0")))
	must(t, os.Symlink(filepath.Join(outside, laptop, "1"+lossy), filepath.Join(root, server, "18-http-openssl-hybrid.json")))
	s, _ := imported(t, "", root)
	equal(t, "profiles and links", []int{s.Profiles, s.Skipped["symbolic links"]}, []int{1, 2})

	// The folder to write may be a link, as long as it leads to one.
	link, target := filepath.Join(t.TempDir(), "link"), filepath.Join(t.TempDir(), "target")
	t.Setenv("SUDO_UID", "")
	must(t, os.Symlink(target, link))
	if _, err := Import(t.Context(), Options{Sources: []string{root}, Dir: link}); !errors.As(err, new(InputError)) {
		t.Errorf("a dangling link as the folder gave %v", err)
	}
	must(t, os.Mkdir(target, 0o755))
	_, err := Import(t.Context(), Options{Sources: []string{root}, Dir: link})
	must(t, err)
	_, err = archive.Open(target)
	must(t, err)
}

// cancelledOnWrite is interrupted as soon as a folder has anything in it.
type cancelledOnWrite struct {
	context.Context
	dir string
}

func (c cancelledOnWrite) Err() error {
	if entries, _ := os.ReadDir(c.dir); len(entries) > 0 {
		return context.Canceled
	}
	return nil
}

func TestInterruptionLeavesNothing(t *testing.T) {
	root := tree(t, map[string]string{server + "1" + lossy: httpRecord(2)})
	for _, name := range []string{".", "new"} {
		dir := t.TempDir()
		_, err := Import(cancelledOnWrite{t.Context(), dir}, Options{Sources: []string{root}, Dir: filepath.Join(dir, name)})
		if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("%s: error %v, left %v", name, err, left)
		}
	}
}

func TestPublishedPacketization(t *testing.T) {
	_, batches := imported(t, "stack tls mtu", need.Shared(t, "paper", "raw", "openssl-3.5.0", "packetization"))
	b := batches["laptop,openssl-3.5.0,fullpqc,1500"]
	equal(t, "connections", len(b.Requests), 5)
	for _, r := range b.Requests {
		equal(t, "Figure 2", []int{r.ServerPayloadSegments.Value, r.ClientPayloadSegments.Value, r.ServerFlightBytes.Value}, []int{11, 4, 10143})
	}
	equal(t, "Table 6", []int{b.Messages[0].Bytes, b.Messages[1].Bytes, b.Messages[4].Bytes, b.Messages[5].Bytes}, []int{1452, 1178, 5508, 3334})
}
