package analysis_test

import (
	"bytes"
	"compress/gzip"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
)

// archiveOfCapture writes one batch, whose two taps saw the same.
func archiveOfCapture(t *testing.T, layout string, requests []archive.Request, pcapng []byte) (*archive.Archive, archive.Batch) {
	t.Helper()
	dir, b := filepath.Join(t.TempDir(), "out"), archive.Batch{Profile: "p", Run: archive.NewRunID(), Link: "netem", Requests: requests}
	profile := archive.Profile{ID: "p", Axes: map[string]string{"layout": layout}, Requests: len(requests), Batches: 1}
	w, err := archive.Create(dir, archive.Manifest{Format: archive.FormatVersion, Axes: []string{"layout"}, Profiles: []archive.Profile{profile}})
	must(t, err)
	must(t, w.AddRun(archive.Run{ID: b.Run}))
	must(t, w.AddBatch(b, archive.Captures{Client: pcapng, Server: pcapng}))
	must(t, w.Close())
	a, err := archive.Open(dir)
	must(t, err)
	return a, b
}

func TestReplayRefusesACaptureThatExpands(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(t, capture.NewRecording(packer, "both").Add([]capture.Packet{{Time: time.Unix(1, 0), Data: make([]byte, 60000), Length: 60000}}, nil))
	must(t, packer.Close())
	requests := timed(1)
	requests[0].ClientPort, requests[0].Captured = archive.Known(40000), true
	a, b := archiveOfCapture(t, "routed", requests, packed.Bytes())
	if _, err := analysis.Replay(a, b, requests[0]); err == nil || !strings.Contains(err.Error(), "is compressed") {
		t.Error(err)
	}
}

func TestReplayTellsApartRequestsOnOnePort(t *testing.T) {
	const port = 40000
	var pcapng bytes.Buffer
	recording := capture.NewRecording(&pcapng, "both")
	requests := timed(1, 2, 3, 4)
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
		a, b := archiveOfCapture(t, layout, requests, pcapng.Bytes())
		for _, request := range requests {
			c, err := analysis.Replay(a, b, request)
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
		if _, err := analysis.Replay(a, b, requests[0]); err == nil || !strings.Contains(err.Error(), "do not match SHA256SUMS") {
			t.Errorf("a changed capture gave %v", err)
		}
	}
}
