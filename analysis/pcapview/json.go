package pcapview

import (
	"bufio"
	"encoding/json"
	"io"
	"net/netip"

	"github.com/pqlab/pqlab/analysis/ladder"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/table"
)

// jsonView writes one document, with a connection on each line.
type jsonView struct {
	out       *bufio.Writer
	separator string
}

// NewJSON returns a view that writes each connection as it comes, and the totals last.
func NewJSON(w io.Writer) View {
	v := &jsonView{out: bufio.NewWriterSize(w, 64<<10), separator: "\n"}
	_, _ = v.out.WriteString(`{"connections": [`) // a bufio.Writer keeps its first error
	return v
}

func (v *jsonView) Add(e Entry) error {
	separator := v.separator
	v.separator = ",\n"
	return v.write(separator, newJSONConnection(e))
}

func (v *jsonView) Close(o *Outcome) error {
	totals := struct {
		capture.Totals
		Matched int `json:"matched_connections"`
	}{o.Totals, o.Matched}
	_ = v.write("\n],\n\"totals\": ", totals)
	_ = v.write(",\n\"files\": ", o.Files)
	_ = v.write(",\n\"warnings\": ", list(o.Warnings))
	_ = v.write(",\n\"errors\": ", list(o.Errors))
	_, _ = v.out.WriteString("}\n")
	return v.out.Flush()
}

func (v *jsonView) write(before string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, _ = v.out.WriteString(before)
	_, err = v.out.WriteString(table.VisibleJSON(string(encoded)))
	return err
}

type jsonConnection struct {
	File        string            `json:"file"`
	Stream      int               `json:"stream"`
	Transport   string            `json:"transport"`
	Client      netip.AddrPort    `json:"client"`
	Server      netip.AddrPort    `json:"server"`
	ClientBasis string            `json:"client_basis"`
	Start       *string           `json:"start"`
	Duration    float64           `json:"duration_ms"`
	RTT         *float64          `json:"rtt_ms"`
	Connect     *float64          `json:"connect_ms"`
	Handshake   *float64          `json:"handshake_ms"`
	Response    *float64          `json:"response_ms"`
	FirstByte   *float64          `json:"first_byte_ms"`
	Unclear     bool              `json:"first_byte_unclear"`
	Status      *int              `json:"status"`
	Cause       *string           `json:"cause"`
	Ending      *jsonEnding       `json:"ending"`
	Hidden      []string          `json:"hidden"`
	Breakdown   *jsonBreakdown    `json:"breakdown"`
	Waits       []jsonWait        `json:"waits"`
	Later       []jsonWait        `json:"later_waits"`
	C2S         capture.Direction `json:"c2s"`
	S2C         capture.Direction `json:"s2c"`
	TLS         *jsonTLS          `json:"tls"`
	QUIC        *fact.QUIC        `json:"quic,omitempty"`
}

type jsonEnding struct {
	How              string   `json:"how"`
	By               *string  `json:"by"`
	Phase            *string  `json:"phase"`
	After            *string  `json:"after"`
	At               *float64 `json:"at_ms"`
	Alert            *string  `json:"alert"`
	Code             string   `json:"quic_error,omitempty"`
	HelloSegments    *int     `json:"hello_segments"`
	HelloMissing     *int     `json:"hello_missing_bytes"`
	HelloPostQuantum *bool    `json:"hello_post_quantum"`
	Early            bool     `json:"reset_too_early"`
	TTL              *uint8   `json:"reset_ttl"`
	UsualTTL         *uint8   `json:"usual_ttl"`
	Then             *string  `json:"then"`
	ThenBy           *string  `json:"then_by"`
	Text             string   `json:"text"`
}

type jsonBreakdown struct {
	Total      float64 `json:"total_ms"`
	Until      string  `json:"until"`
	Network    float64 `json:"network_ms"`
	Processing float64 `json:"processing_ms"`
	Wait       float64 `json:"wait_ms"`
	RoundTrips int     `json:"round_trips"`
}

type jsonWait struct {
	Start        float64  `json:"start_ms"`
	Cost         float64  `json:"cost_ms"`
	Cause        string   `json:"cause"`
	Alternatives []string `json:"alternatives"`
	Packet       *string  `json:"packet"`
	Message      *string  `json:"message"`
	Recovery     *string  `json:"recovery"`
	Text         string   `json:"text"`
}

// jsonTLS has every field of the analyser's summary. Those named here replace
// the ones that would be 0 when unknown, be left out, or hold nanoseconds.
type jsonTLS struct {
	SNI         *string `json:"sni"`
	Version     *string `json:"version"`
	Cipher      *string `json:"cipher"`
	GroupID     *uint16 `json:"group_id"`
	Group       *string `json:"group"`
	EarlyData   *string `json:"early_data"`
	Signature   *string `json:"signature_algorithm"`
	FlightBytes *int    `json:"server_flight_bytes"`
	HRR         *bool   `json:"hrr"`
	Resumed     *bool   `json:"resumed"`
	Complete    *bool   `json:"handshake_complete"`
	*capture.TLS
	OfferedGroups []string      `json:"offered_groups"`
	KeyShares     []string      `json:"key_shares"`
	ALPN          []string      `json:"offered_alpn"`
	Chain         any           `json:"chain"`
	Alerts        any           `json:"alerts"`
	Messages      []jsonMessage `json:"messages"`
	Records       []jsonRecord  `json:"records"`
}

type jsonSpan struct {
	FromClient bool    `json:"from_client"`
	Start      int64   `json:"start"`
	End        int64   `json:"end"`
	At         float64 `json:"at_ms"`
	Length     int     `json:"length"`
}

type jsonMessage struct {
	Name string `json:"name"`
	jsonSpan
	Segments *int `json:"segments"`
	Inferred bool `json:"inferred"`
}

type jsonRecord struct {
	Type uint8 `json:"type"`
	jsonSpan
}

func newJSONConnection(e Entry) *jsonConnection {
	c := &jsonConnection{
		File: e.File, Stream: e.Stream, Transport: e.Transport, QUIC: e.QUIC, Client: e.Client, Server: e.Server, ClientBasis: e.ClientBasis,
		Duration: ms(e.Duration), RTT: known(ms(e.RTT)), Connect: known(ms(e.Established)),
		Handshake: known(ms(e.Handshake())), Response: known(ms(e.response())), FirstByte: known(ms(e.FirstByte)),
		Cause: known(e.blamed().Cause), Hidden: list(e.Hidden.Names()), Waits: jsonWaits(e.Breakdown.Waits), Later: jsonWaits(e.Breakdown.Later),
		C2S: e.C2S, S2C: e.S2C, Unclear: e.FirstByteUnclear, Status: known(e.Status),
	}
	if !e.Start.IsZero() {
		c.Start = known(e.Start.UTC().Format(timeLayout))
	}
	if b := &e.Breakdown; e.explained() {
		c.Breakdown = &jsonBreakdown{ms(b.Total), b.Until, ms(b.Network), ms(b.Processing), ms(e.waited()), b.RoundTrips}
	}
	if e.TLS != nil {
		c.TLS = newJSONTLS(e.TLS)
		if ladder.HidesHandshake(e.Connection) {
			c.TLS.HRR, c.TLS.Resumed, c.TLS.Complete = known(e.TLS.HRR), known(e.TLS.Resumed), nil
		}
	}
	if end := &e.Ending; end.How != "" {
		c.Ending = &jsonEnding{
			end.How, known(end.By), known(end.Phase), known(end.After), known(ms(end.At)), known(end.Alert), end.Code,
			known(end.Hello.Segments), known(end.Hello.Missing), nil,
			end.Origin.Early, known(end.Origin.TTL), known(end.Origin.UsualTTL), known(end.Then), known(end.ThenBy), end.Sentence(),
		}
		if end.Hello.PostQuantum || end.Hello.Classical {
			c.Ending.HelloPostQuantum = &end.Hello.PostQuantum
		}
	}
	return c
}

func jsonWaits(waits []capture.Wait) []jsonWait {
	out := make([]jsonWait, len(waits))
	for i, w := range waits {
		out[i] = jsonWait{
			ms(w.Start), ms(w.Cost), w.Cause, list(w.Alternatives), known(w.Packet), known(w.Message), known(w.Recovery), w.Text,
		}
	}
	return out
}

func newJSONTLS(t *capture.TLS) *jsonTLS {
	out := &jsonTLS{
		HRR: &t.HRR, Resumed: &t.Resumed, Complete: &t.Complete,
		TLS: t, SNI: known(t.SNI), Version: known(t.Version), Cipher: known(t.Cipher), GroupID: known(t.GroupID),
		Group: known(t.Group), EarlyData: known(t.EarlyData), Signature: known(t.Signature),
		FlightBytes: known(t.ServerFlightBytes), OfferedGroups: list(t.OfferedGroups), KeyShares: list(t.KeyShares),
		ALPN: list(t.ALPN), Chain: list(t.Chain), Alerts: list(t.Alerts),
		Messages: make([]jsonMessage, len(t.Messages)), Records: make([]jsonRecord, len(t.Records)),
	}
	for i, m := range t.Messages {
		out.Messages[i] = jsonMessage{m.Name, jsonSpan{m.FromClient, m.Start, m.End, ms(m.At), m.Length}, known(m.Segments), m.Inferred}
	}
	for i, r := range t.Records {
		out.Records[i] = jsonRecord{r.Type, jsonSpan{r.FromClient, r.Start, r.End, ms(r.At), r.Length}}
	}
	return out
}

// known makes a zero value null.
func known[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// list makes an absent list empty, so that scripts can loop over it.
func list[T any](values []T) []T {
	if values == nil {
		return []T{}
	}
	return values
}
