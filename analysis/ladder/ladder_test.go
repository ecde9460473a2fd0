package ladder

import (
	"encoding/xml"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/pqlab/pqlab/capture"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tap reads one side of testdata, which is from
// `pqlab run --stack openssl-3.5.0 --tls fullpqc --rtt 50ms --drop syn,server-data:3`.
func tap(t *testing.T, side string) (packets []capture.Packet, keys []byte) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + side + ".pcapng")
	check(t, err)
	reader, err := capture.NewReader(strings.NewReader(string(data)))
	check(t, err)
	reader.OnKeys = func(lines []byte) { keys = append(keys, lines...) }
	for {
		packet, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return packets, keys
		}
		check(t, err)
		packet.Data = slices.Clone(packet.Data)
		packets = append(packets, packet)
	}
}

func bothTaps(t *testing.T) *capture.Connection {
	client, keys := tap(t, "client")
	server, _ := tap(t, "server")
	return capture.Pair(client, server, keys)[0]
}

func oneTap(packets []capture.Packet) (c *capture.Connection) {
	analyzer := capture.NewAnalyzer(func(found *capture.Connection) { c = found })
	analyzer.KeepPackets = func(int) bool { return true }
	for _, packet := range packets {
		analyzer.Add(packet)
	}
	analyzer.Finish()
	return c
}

// page is all three text forms, checked for width and control characters.
func page(t *testing.T, c *capture.Connection) string {
	t.Helper()
	var out strings.Builder
	check(t, errors.Join(Text(&out, c), Breakdown(&out, c), Flight(&out, c)))
	for line := range strings.SplitSeq(out.String(), "\n") {
		if utf8.RuneCountInString(line) > pageWidth || printable(line) != line {
			t.Errorf("too wide, or not printable: %q", line)
		}
	}
	return out.String()
}

func wantInOrder(t *testing.T, text string, patterns ...string) {
	t.Helper()
	rest := text
	for _, pattern := range patterns {
		found := regexp.MustCompile(pattern).FindStringIndex(rest)
		if found == nil {
			t.Fatalf("%q is missing or out of order in:\n%s", pattern, text)
		}
		rest = rest[found[1]:]
	}
}

func TestLossesAndWaitsFallWhereTheyHappened(t *testing.T) {
	text := page(t, bothTaps(t))
	wantInOrder(t, text,
		`SYN -+X +\| LOST`, `wait 10\d\d\.\d\d ms: syn-lost`, `SYN -+>\| retransmission`,
		`X- #3 1200 B Certificate -+\| LOST`, `server-data-lost #3`, `<--- #3 .*retransmission`,
		`syn-lost: `, `server-data-lost: `, `in all`,
		`ML-DSA-65 key`, `ServerHello +1178 +1 +#1`, `CertificateVerify +3334 +4 +#5 to #8`, `headers +30`, `in all +10125 +8 `)
	if strings.Count(text, "LOST") != 2 || strings.Contains(text, inferredNote) {
		t.Errorf("want two losses and nothing inferred:\n%s", text)
	}
}

func TestWithoutKeysNamesAreMarkedInferred(t *testing.T) {
	client, _ := tap(t, "client")
	wantInOrder(t, page(t, oneTap(client)), `ServerHello, `, `Certificate\?`, `inferred`, `Finished\? +69`, `inferred`)
}

func TestUnansweredSYNIsNotDrawnArriving(t *testing.T) {
	client, _ := tap(t, "client")
	if text := page(t, capture.Pair(client[:2], nil, nil)[0]); strings.Contains(text, "->") {
		t.Error(text)
	}
}

func TestLongTransferIsAbridgedAroundItsRetransmission(t *testing.T) {
	var packets []capture.Packet
	send := func(segment uint32) {
		frame := gopacket.NewSerializeBuffer()
		check(t, gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true},
			&layers.IPv6{Version: 6, NextHeader: layers.IPProtocolTCP, SrcIP: net.ParseIP("2001:db8:1111:2222:3333:4444:5555:1"), DstIP: net.ParseIP("2001:db8:1111:2222:3333:4444:5555:2")},
			&layers.TCP{SrcPort: 50000, DstPort: 80, Seq: 100 * segment, ACK: true, Window: 1000}, gopacket.Payload(make([]byte, 100))))
		at := time.Unix(int64(1000+len(packets)), 0)
		packets = append(packets, capture.Packet{Time: at, Link: uint16(layers.LinkTypeRaw), Data: frame.Bytes(), Length: len(frame.Bytes())})
	}
	for segment := range uint32(200) {
		if send(segment); segment == 99 {
			send(90)
		}
	}
	wantInOrder(t, page(t, oneTap(packets)), `#3 `, `94 packets with 9400 B left out`, `#100 `, `#91 .*retransmission`, `94 packets`, `#200 `, `missing direction`, `No TLS`)
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "</text><script id=\"x\">&\x1b[2J\u202e\xff"
	c := bothTaps(t)
	c.TLS.SNI, c.TLS.Chain[0].Subject = hostile+strings.Repeat("a", 300), hostile
	c.Breakdown.Waits[0].Text, c.Breakdown.Waits[0].Cause = hostile, hostile
	page(t, c)

	var first, second strings.Builder
	check(t, errors.Join(SVG(&first, hostile, c), SVG(&second, hostile, c)))
	if first.String() != second.String() || first.Len() > 16<<10 {
		t.Errorf("the drawing varies, or is large at %d bytes", first.Len())
	}
	for decoder := xml.NewDecoder(strings.NewReader(first.String())); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		if element, ok := token.(xml.StartElement); ok {
			hasID := slices.ContainsFunc(element.Attr, func(a xml.Attr) bool { return a.Name.Local == "id" })
			if hasID || !slices.Contains([]string{"svg", "title", "rect", "path", "text", "g"}, element.Name.Local) {
				t.Errorf("unexpected %v", element)
			}
		}
	}
}

func TestDrawingKeepsLabelsApartAndArrowsDownward(t *testing.T) {
	rows, err := rowsOf(bothTaps(t))
	check(t, err)
	rungs, _ := layOut(rows, 0)
	free := map[bool]int{}
	for _, r := range rungs {
		if s := r.segment; s != nil {
			if r.y < free[s.FromClient] || s.Arrived > 0 && r.arrived <= r.y {
				t.Errorf("%v runs from y %d to %d, and its side is free from %d", r.label, r.y, r.arrived, free[s.FromClient])
			}
			free[s.FromClient] = r.y + lineHeight*len(r.lines)
		}
	}
}

func TestConnectionWithoutPacketsIsAnError(t *testing.T) {
	if c := new(capture.Connection); Text(io.Discard, c) == nil || SVG(io.Discard, "", c) == nil {
		t.Error("want errors")
	}
}
