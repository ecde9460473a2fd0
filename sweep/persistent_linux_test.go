package sweep

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/stack"
)

// withoutRandom blanks what differs between any two ClientHellos: the random,
// the session ID and the key share.
func withoutRandom(t *testing.T, hello []byte) []byte {
	t.Helper()
	const random, keyShare = 11, 51
	hello = bytes.Clone(hello)
	clear(hello[random:][:32+1+32])
	at := random + 32 + 1 + 32
	length := func(at int) int { return int(hello[at])<<8 | int(hello[at+1]) }
	at += 2 + length(at) // cipher suites
	at += 1 + int(hello[at]) + 2
	for ; at < len(hello); at += 4 + length(at+2) {
		if length(at) == keyShare {
			clear(hello[at+10:][:length(at+2)-6])
		}
	}
	return hello
}

func TestThePersistentClientSendsWhatSClientDoes(t *testing.T) {
	t.Parallel()
	stacktest.OpenSSL(t)
	grids := []string{"stack: openssl-3.5.0\ntls: [classical, hybrid, fullpqc]\nverify: [true, false]", "stack: go"}
	if _, err := stack.Find("openssl-3.4.1+oqs"); err == nil {
		grids = append(grids, "stack: openssl-3.4.1+oqs\ntls: [classical, hybrid, fullpqc]")
	}
	for _, text := range grids {
		results, profiles := sweepText(t, text+"\nclient: [s_client, persistent]\nmtu: 9000\nwarmup: 0\nrequests: 2\ncapture: all\nremeasure: 0")
		type wire struct {
			Hello    []byte
			Messages []string
		}
		seen := map[string]wire{}
		for _, p := range profiles {
			path, _ := results.CapturePaths(p.batches[0])
			file, err := os.Open(path)
			check(t, err)
			reader, err := capture.NewReader(file)
			check(t, err)
			var got wire
			analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
				got.Messages = nil // the last counts: by then the persistent client is not new
				for _, m := range c.TLS.Messages {
					if m.FromClient {
						got.Messages = append(got.Messages, fmt.Sprint(m.Name, m.Length, m.Inferred, c.TLS.Resumed))
					}
				}
			})
			reader.OnKeys = func(keys []byte) { analyzer.AddKeys(keys) }
			const headers = 14 + 20 + 32
			for packet, err := reader.Next(); err == nil; packet, err = reader.Next() {
				if analyzer.Add(packet); len(packet.Data) > headers+100 && packet.Data[headers] == 22 && packet.Data[headers+5] == 1 {
					got.Hello = withoutRandom(t, packet.Data[headers:])
				}
			}
			analyzer.Finish()
			check(t, file.Close())

			key := p.Axes["tls"] + p.Axes["verify"]
			if other, ok := seen[key]; ok && !reflect.DeepEqual(got, other) || len(got.Hello) == 0 || len(got.Messages) < 4 || !p.requests[1].OK {
				t.Errorf("%s sent\n%x\n%v, and the other client\n%x\n%v", p.ID, got.Hello, got.Messages, other.Hello, other.Messages)
			}
			seen[key] = got
		}
	}
}

func TestThePersistentClientTimesOutAndGoesOn(t *testing.T) {
	t.Parallel()
	_, profiles := sweepOpenSSL(t, "tls: hybrid\nclient: persistent\ndrop: syn\nwarmup: 0\nrequests: 2\ntimeout: 300ms\nremeasure: 0")
	for _, r := range profiles[0].requests {
		if r.OK || r.Error != "timeout" || r.ClientSegments.Value != 1 {
			t.Errorf("request %d: %+v", r.Index, r)
		}
	}
}
