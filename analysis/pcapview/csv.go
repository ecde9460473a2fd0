package pcapview

import (
	"bufio"
	"bytes"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/table"
)

// The columns, in the order in which csvView.Add writes them.
const (
	connectionColumns = "file,stream,start,duration_ms,client,server,client_basis," +
		"rtt_ms,connect_ms,handshake_ms,response_ms,first_byte_ms,"
	breakdownColumns = "total_ms,until,network_ms,processing_ms,waits,wait_ms," +
		"cause,cause_ms,cause_alternatives,lost_packet,lost_message,recovery,"
	tlsColumns = "tls,sni,version,cipher,group_id,group,hrr,resumed,early_data,handshake_complete,decrypted," +
		"signature_algorithm,server_flight_bytes,alerts,"
	directionColumns = "*_segments,*_payload_segments,*_payload_bytes,*_syns,*_repeated_payload_segments," +
		"*_retransmissions,*_reordered,*_duplicates,*_keep_alives,"
	endingColumns = "ending,ended_by,ended_in,ended_after,ended_ms,hello_segments,hello_post_quantum,then,"
	lastColumns   = "hidden,c2s_inferred_retransmissions,s2c_inferred_retransmissions,ech,transport,quic_version,quic_retry,offered_groups,key_shares,"
)

// timeLayout has a fixed width, so that times sort as text and parse by one pattern.
const timeLayout = "2006-01-02T15:04:05.000000000Z"

// csvView appends each row to one buffer. With encoding/csv's string for every
// cell, writing a connection would cost about as much as analysing it.
type csvView struct {
	out *bufio.Writer
	row []byte
	// file is the last file named, and fileCell its escaped form.
	file, fileCell string
}

// NewCSV returns a view that writes a row for each connection as it comes.
func NewCSV(w io.Writer) View {
	v := &csvView{out: bufio.NewWriterSize(w, 64<<10)}
	v.row = []byte(connectionColumns + breakdownColumns + tlsColumns +
		strings.ReplaceAll(directionColumns, "*", "c2s") + strings.ReplaceAll(directionColumns, "*", "s2c") + endingColumns + lastColumns)
	_ = v.endRow() // only buffered, so that nothing is printed if no file can be read
	return v
}

func (v *csvView) Add(e Entry) error {
	if e.File != v.file {
		v.file, v.fileCell = e.File, table.EscapeCSV(e.File)
	}
	v.word(v.fileCell)
	v.int(e.Stream)
	v.time(e.Start)
	v.ms(e.Duration)
	v.address(e.Client)
	v.address(e.Server)
	v.word(e.ClientBasis)
	for _, d := range [...]time.Duration{e.RTT, e.Established, e.Handshake(), e.response(), e.FirstByte} {
		v.msIfKnown(d)
	}
	v.breakdown(e)
	v.tls(e)
	v.direction(&e.C2S)
	v.direction(&e.S2C)
	v.ending(&e.Ending)
	v.word(strings.Join(e.Hidden.Names(), " "))
	v.int(e.C2S.InferredRetransmissions)
	v.int(e.S2C.InferredRetransmissions)
	if e.TLS != nil {
		v.word(string(e.TLS.ECH))
	} else {
		v.empty(1)
	}
	if v.word(e.Transport); e.QUIC != nil {
		v.intIfKnown(e.QUIC.Version)
		v.bool(e.QUIC.Retry)
	} else {
		v.empty(2)
	}
	if e.TLS != nil {
		v.words(e.TLS.OfferedGroups)
		v.words(e.TLS.KeyShares)
	} else {
		v.empty(2)
	}
	return v.endRow()
}

func (v *csvView) Close(*Outcome) error { return v.out.Flush() }

func (v *csvView) breakdown(e Entry) {
	largest := e.blamed()
	if !e.explained() {
		const beforeCause = 6
		v.empty(beforeCause)
		v.word(largest.Cause)
		v.empty(strings.Count(breakdownColumns, ",") - beforeCause - 1)
		return
	}
	b := &e.Breakdown
	v.ms(b.Total)
	v.word(b.Until)
	v.ms(b.Network)
	v.ms(b.Processing)
	v.int(len(b.Waits))
	v.ms(e.waited())
	v.word(largest.Cause)
	if largest.Cost == 0 && largest.Cause != capture.CauseNone {
		v.empty(1)
	} else {
		v.ms(largest.Cost)
	}
	v.word(strings.Join(largest.Alternatives, " "))
	v.word(largest.Packet)
	v.text(largest.Message)
	v.word(largest.Recovery)
}

func (v *csvView) ending(end *capture.Ending) {
	for _, word := range [...]string{end.How, end.By, end.Phase, end.After} {
		v.word(word)
	}
	v.msIfKnown(end.At)
	v.intIfKnown(end.Hello.Segments)
	v.boolIf(end.Hello.PostQuantum, end.Hello.PostQuantum || end.Hello.Classical)
	v.word(end.Then)
}

func (v *csvView) boolIf(value, known bool) {
	if known {
		v.bool(value)
	} else {
		v.empty(1)
	}
}

func (v *csvView) tls(e Entry) {
	t, hidden := e.TLS, ladder.HidesHandshake(e.Connection)
	if v.boolIf(t != nil, t != nil || !hidden); t == nil {
		v.empty(strings.Count(tlsColumns, ",") - 1)
		return
	}
	// In some locales a spreadsheet starts a new cell, and so a formula, at a semicolon.
	v.text(strings.ReplaceAll(t.SNI, ";", `\x3b`))
	v.word(t.Version)
	v.word(t.Cipher)
	v.intIfKnown(int(t.GroupID))
	v.word(t.Group)
	v.boolIf(t.HRR, t.HRR || !hidden)
	v.boolIf(t.Resumed, t.Resumed || !hidden)
	v.word(t.EarlyData)
	v.boolIf(t.Complete, !hidden)
	v.bool(t.Decrypted)
	v.word(t.Signature)
	v.intIfKnown(t.ServerFlightBytes)
	var alerts []string
	for _, alert := range t.Alerts {
		alerts = append(alerts, fact.Side(alert.FromClient)+":"+alert.Name)
	}
	v.word(strings.Join(alerts, " "))
}

func (v *csvView) direction(d *capture.Direction) {
	v.int(d.Segments)
	v.int(d.PayloadSegments)
	v.row = append(strconv.AppendInt(v.row, d.PayloadBytes, 10), ',')
	for _, n := range [...]int{d.SYNs, d.RepeatedPayloadSegments, d.Retransmissions, d.Reordered, d.Duplicates, d.KeepAlives} {
		v.int(n)
	}
}

func (v *csvView) endRow() error {
	v.row[len(v.row)-1] = '\n'
	_, err := v.out.Write(v.row)
	v.row = v.row[:0]
	return err
}

// text writes what a packet or a user supplied.
func (v *csvView) text(s string) {
	if !isPlain(s) {
		s = table.EscapeCSV(s)
	}
	v.word(s)
}

// isPlain spares the usual name, printable ASCII led by a letter, the cost of escaping.
func isPlain(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return s == "" || s[0] >= 'A'
}

// time spells timeLayout by way of RFC 3339, for which package time has a fast path.
func (v *csvView) time(t time.Time) {
	if !t.IsZero() {
		v.row = t.UTC().AppendFormat(v.row, time.RFC3339)
		point := len(v.row) - 1
		v.row = append(strconv.AppendInt(v.row[:point], 1e9+int64(t.Nanosecond()), 10), 'Z')
		v.row[point] = '.'
	}
	v.empty(1)
}

// word writes one of pqlab's own names.
func (v *csvView) word(s string) {
	if strings.IndexByte(s, ',') >= 0 || strings.IndexByte(s, '"') >= 0 {
		s = `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	v.row = append(append(v.row, s...), ',')
}

// words joins names of pqlab's own that have no comma with spaces.
func (v *csvView) words(names []string) {
	for i, name := range names {
		if i > 0 {
			v.row = append(v.row, ' ')
		}
		v.row = append(v.row, name...)
	}
	v.empty(1)
}

func (v *csvView) empty(cells int) {
	for range cells {
		v.row = append(v.row, ',')
	}
}

func (v *csvView) address(a netip.AddrPort) { v.row = append(a.AppendTo(v.row), ',') }
func (v *csvView) bool(b bool)              { v.row = append(strconv.AppendBool(v.row, b), ',') }
func (v *csvView) ms(d time.Duration)       { v.row = append(appendMS(v.row, d), ',') }

func (v *csvView) int(n int) {
	if uint(n) < 10 { // as most counts are
		v.row = append(v.row, '0'+byte(n), ',')
	} else {
		v.row = append(strconv.AppendInt(v.row, int64(n), 10), ',')
	}
}

func (v *csvView) intIfKnown(n int) {
	if n == 0 {
		v.empty(1)
	} else {
		v.int(n)
	}
}

func (v *csvView) msIfKnown(d time.Duration) {
	if d == 0 {
		v.empty(1)
	} else {
		v.ms(d)
	}
}

// appendMS spells a duration in milliseconds, exactly, so that parts add up.
func appendMS(out []byte, d time.Duration) []byte {
	ns := uint64(d)
	if d < 0 {
		out, ns = append(out, '-'), -ns
	}
	out = strconv.AppendUint(out, ns/1e6, 10)
	if ns%1e6 == 0 {
		return out
	}
	// The leading 1 keeps the fraction's zeros, and then becomes the point.
	point := len(out)
	out = strconv.AppendUint(out, 1e6+ns%1e6, 10)
	out[point] = '.'
	return bytes.TrimRight(out, "0")
}
