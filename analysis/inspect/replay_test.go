package inspect_test

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
)

func TestReplayTellsApartRequestsOnOnePort(t *testing.T) {
	const port = 40000
	var pcapng bytes.Buffer
	recording := tap.NewRecording(&pcapng, "both")
	requests := make([]archive.Request, 4)
	for i := range requests {
		requests[i].Index, requests[i].ClientPort, requests[i].Captured = i, archive.Known(port), i != 1
		if !requests[i].Captured {
			continue
		}
		frame, mac := gopacket.NewSerializeBuffer(), make(net.HardwareAddr, 6)
		must(t, gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true},
			&layers.Ethernet{SrcMAC: mac, DstMAC: mac, EthernetType: layers.EthernetTypeIPv4},
			&layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: net.IP{10, 0, 0, 1}, DstIP: net.IP{10, 0, 0, 2}},
			&layers.TCP{SrcPort: port, DstPort: 4433, SYN: true, Seq: uint32(i) << 24}))
		must(t, recording.Add([]capture.Packet{{Time: time.Unix(int64(100+i), 0), Data: frame.Bytes(), Length: len(frame.Bytes())}}, nil))
	}
	for _, layout := range []string{"routed", "direct"} {
		dir, b := filepath.Join(t.TempDir(), "out"), archive.Batch{Profile: "p", Run: archive.NewRunID(), Link: "netem", Requests: requests}
		profile := archive.Profile{ID: "p", Axes: map[string]string{"layout": layout}, Requests: len(requests), Batches: 1}
		w, err := archive.Create(dir, archive.Manifest{Format: archive.FormatVersion, Axes: []string{"layout"}, Profiles: []archive.Profile{profile}})
		must(t, err)
		must(t, w.AddRun(archive.Run{ID: b.Run}))
		tapFile := filepath.Join(t.TempDir(), "tap.pcapng")
		must(t, os.WriteFile(tapFile, pcapng.Bytes(), 0o600))
		must(t, w.AddBatch(b, archive.Captures{ClientFile: tapFile, ServerFile: tapFile}))
		must(t, w.Close())
		a, err := archive.Open(dir)
		must(t, err)
		for _, request := range requests {
			c, err := inspect.Replay(a, b, request)
			if (err == nil) != request.Captured {
				t.Fatalf("request %d: error %v", request.Index, err)
			}
			if err == nil && (c.Start.Unix() != int64(100+request.Index) || (c.Breakdown.Until == "") != (layout == "direct")) {
				t.Errorf("%s request %d: got the connection of %v, with %+v", layout, request.Index, c.Start, c.Breakdown)
			}
		}
		// Two sections make a valid capture, so only the hash can tell.
		_, server := a.CapturePaths(b)
		must(t, os.WriteFile(server, bytes.Repeat(pcapng.Bytes(), 2), 0o644))
		if _, err := inspect.Replay(a, b, requests[0]); err == nil || !strings.Contains(err.Error(), "do not match SHA256SUMS") {
			t.Errorf("a changed capture gave %v", err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
