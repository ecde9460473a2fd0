package capture_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/need"
)

// truth is what TShark reports for a public capture.
type truth struct {
	File, Keylog string
	Frames       int
	TCPFrames    int `json:"tcp_frames"`
	Streams      []struct {
		Client, Server string
		Basis          string `json:"client_basis"`
		C2S, S2C       trueCounts
		TLS            *trueTLS
	}
}

type trueCounts struct {
	Segments        int
	PayloadSegments int   `json:"payload_segments"`
	Bytes           int64 `json:"payload_bytes_by_ip"`
	SYN             int
	Repeated        int `json:"repeated_payload_segments"`
}

type trueTLS struct {
	SNI, Version string
	Group        uint16
	Curve        uint16 `json:"tls12_curve"`
	HRR, Resumed bool
	EarlyData    bool `json:"early_data_offered"`
	Handshake    [][4]any
	Records      map[string][][2]int
}

func eachPublicCapture(t *testing.T, check func(t *testing.T, want truth, file, keyLog []byte)) {
	dir := need.Shared(t, "captures")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.truth.json"))
	if len(paths) < 26 {
		t.Fatalf("found %d truth files, want 26", len(paths))
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".truth.json"), func(t *testing.T) {
			var want truth
			if err := json.Unmarshal(readFile(t, path), &want); err != nil {
				t.Fatal(err)
			}
			var keyLog []byte
			if want.Keylog != "" {
				keyLog = readFile(t, filepath.Join(dir, want.Keylog))
			}
			check(t, want, readFile(t, filepath.Join(dir, want.File)), keyLog)
		})
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPublicCapturesAgreeWithTShark(t *testing.T) {
	eachPublicCapture(t, func(t *testing.T, want truth, file, keyLog []byte) {
		connections, totals := analyseFile(t, file, keyLog)
		equal(t, "packets, TCP packets", []int{totals.Packets, totals.TCPPackets}, []int{want.Frames, want.TCPFrames})
		connections = slices.DeleteFunc(connections, func(c *capture.Connection) bool { return c.QUIC != nil }) // the truth files list TCP
		if len(connections) != len(want.Streams) {
			t.Fatalf("%d connections, want %d", len(connections), len(want.Streams))
		}
		counts := func(d capture.Direction) trueCounts {
			return trueCounts{d.Segments, d.PayloadSegments, d.PayloadBytes, d.SYNs, d.RepeatedPayloadSegments}
		}
		for i, c := range connections {
			stream, name := want.Streams[i], fmt.Sprint("stream ", i)
			equal(t, name+" ends", []string{c.Client.String(), c.Server.String(), c.ClientBasis}, []string{stream.Client, stream.Server, stream.Basis})
			equal(t, name+" c2s", counts(c.C2S), stream.C2S)
			equal(t, name+" s2c", counts(c.S2C), stream.S2C)
			// TShark also lists the records of a connection whose hellos were not captured.
			if (c.TLS == nil) != (stream.TLS == nil || len(stream.TLS.Handshake) == 0) {
				t.Errorf("%s: TLS is %+v, want %+v", name, c.TLS, stream.TLS)
			} else if c.TLS != nil {
				checkTLS(t, name, c.TLS, stream.TLS, want.File)
			}
			checkBreakdown(t, c)
		}
	})
}

func checkTLS(t *testing.T, name string, got *capture.TLS, want *trueTLS, file string) {
	t.Helper()
	equal(t, name+" SNI, version, group, HRR, resumed, early data",
		[]any{got.SNI, got.Version, got.GroupID, got.HRR, got.Resumed, got.EarlyData != ""},
		[]any{want.SNI, strings.Replace(want.Version, "0x7f13", "TLS 1.3 (draft 19)", 1), max(want.Group, want.Curve), want.HRR, want.Resumed, want.EarlyData})
	for direction, fromClient := range map[string]bool{"c2s": true, "s2c": false} {
		const followed = 96
		var records [][2]int
		for _, record := range got.Records {
			if record.FromClient == fromClient {
				records = append(records, [2]int{int(record.Type), record.Length})
			}
		}
		equal(t, name+" "+direction+" records", records, append([][2]int(nil), want.Records[direction][:min(len(want.Records[direction]), followed)]...))

		var messages, wanted []int
		for _, m := range got.Messages {
			kind, isHandshake := messageTypes[m.Name]
			// TShark takes this file's fragmented Certificate for encrypted records.
			missed := file == "tls12-fragmented.pcap.gz" && m.Name == "Certificate"
			if m.FromClient == fromClient && isHandshake && !m.Inferred && !missed {
				messages = append(messages, kind)
			}
		}
		for _, m := range want.Handshake {
			// TShark also decrypts the Finished of TLS 1.2, whose name is never in doubt.
			if kind := int(m[3].(float64)); m[2] == direction && (kind != messageTypes["Finished"] || got.Decrypted) {
				wanted = append(wanted, kind)
			}
		}
		equal(t, name+" "+direction+" handshake", messages, wanted)
	}
}

var messageTypes = map[string]int{
	"ClientHello": 1, "ServerHello": 2, "HelloRetryRequest": 2, "NewSessionTicket": 4, "EndOfEarlyData": 5,
	"EncryptedExtensions": 8, "Certificate": 11, "ServerKeyExchange": 12, "CertificateRequest": 13, "ServerHelloDone": 14,
	"CertificateVerify": 15, "ClientKeyExchange": 16, "Finished": 20, "CertificateStatus": 22, "CompressedCertificate": 25,
}

func TestInferredNamesEqualDecryptedOnes(t *testing.T) {
	compared := 0
	eachPublicCapture(t, func(t *testing.T, _ truth, file, keyLog []byte) {
		opened, _ := analyseFile(t, file, keyLog)
		sealed, _ := analyseFile(t, file, nil)
		for i, c := range opened {
			if c.TLS == nil || !c.TLS.Decrypted || len(keyLog) == 0 { // embedded keys cannot be withheld
				continue
			}
			compared++
			guess := sealed[i].TLS
			if guess.Decrypted || !slices.ContainsFunc(guess.Messages, func(m capture.Message) bool { return m.Inferred }) {
				t.Errorf("stream %d: nothing is marked as inferred without keys", i)
			}
			equal(t, fmt.Sprint("stream ", i), placed(guess), placed(c.TLS))
			equal(t, "flight and completion", []any{guess.ServerFlightBytes, guess.Complete}, []any{c.TLS.ServerFlightBytes, c.TLS.Complete})
		}
	})
	if compared < 10 {
		t.Errorf("only %d connections were decrypted, want 10", compared)
	}
}

func placed(summary *capture.TLS) (messages []string) {
	for _, m := range summary.Messages {
		messages = append(messages, fmt.Sprintf("%s:%t:%d-%d", m.Name, m.FromClient, m.Start, m.End))
	}
	return messages
}
