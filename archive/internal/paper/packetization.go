package paper

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/pqlab/pqlab/archive"
)

const (
	recordHeaderBytes = 5
	// A server that sent no more than this answered a probe of its port.
	probeReplyBytes = 100
)

// serverFlight is what OpenSSL sends in TLS 1.3, one record a message.
var serverFlight = []struct{ name, contentType string }{
	{"ServerHello", "handshake"},
	{"ChangeCipherSpec", "change_cipher_spec"},
	{"EncryptedExtensions", "application_data"},
	{"Certificate", "application_data"},
	{"CertificateVerify", "application_data"},
	{"Finished", "application_data"},
}

type captureParameters struct {
	Group     string `json:"kem_algorithm"`
	Cert      string `json:"sig_algorithm"`
	MTU       uint16
	Timestamp string
}

// direction is one side of a captured connection.
type direction struct {
	Segments        *uint16 `json:"segment_count"`
	PayloadSegments *uint16 `json:"segments_with_payload"`
	PayloadBytes    uint32  `json:"total_payload_bytes"`
	Records         []struct {
		ContentType string `json:"content_type"`
		Length      uint16
		Segments    uint16 `json:"segments_spanned"`
	} `json:"tls_records"`
}

// captureRecord takes both analysis.json and metadata.json. Its retransmissions
// are placeholders, and are left unread.
type captureRecord struct {
	Parameters  captureParameters `json:"test_parameters"`
	Info        captureParameters `json:"capture_info"`
	Environment environment
	Connections []struct {
		Client direction `json:"client_to_server"`
		Server direction `json:"server_to_client"`
	}
}

func (d *Data) readPacketization(f file, data []byte) (record, error) {
	var c captureRecord
	if err := decode(data, &c); err != nil {
		return record{}, err
	}
	if f.captureInfo != nil {
		// The analysis repeats what matters, so it can outlive its metadata.
		var beside captureRecord
		info, _, err := d.load(*f.captureInfo)
		if err == nil {
			err = decode(info, &beside)
		}
		if err != nil {
			d.damaged(f.captureInfo.shown, err)
		} else {
			c.Info, c.Environment.Kernel = beside.Info, beside.Environment.Kernel
		}
	}
	asked := cmp.Or(c.Info, c.Parameters)
	if asked.Group == "" || asked.Cert == "" || asked.MTU == 0 {
		return record{}, errors.New("neither it nor a metadata.json beside it gives the algorithms and the MTU")
	}
	r, err := newRecord(f, c.Environment)
	if err != nil {
		return r, err
	}
	p := Profile{batch: c.batch()}
	if len(p.batch.Requests) == 0 {
		return r, fmt.Errorf("none of its %d connections carries a handshake", len(c.Connections))
	}
	p.batch.Started = parseTime(asked.Timestamp)
	p.Axes = connectionAxes(configuration{algorithmName(asked.Group), algorithmName(asked.Cert)})
	p.Axes["link"], p.Axes["layout"], p.Axes["mtu"], p.Axes["response"] = "veth", "direct", strconv.Itoa(int(asked.MTU)), "none"
	r.profiles = []Profile{p}
	return r, nil
}

func (c captureRecord) batch() (b archive.Batch) {
	for _, connection := range c.Connections {
		client, server := connection.Client, connection.Server
		if client.PayloadBytes == 0 || server.PayloadBytes <= probeReplyBytes {
			continue
		}
		messages, flightBytes := server.flight()
		if b.Messages == nil && messages != nil {
			b.Messages = append(client.hello(), messages...)
		}
		b.Requests = append(b.Requests, archive.Request{
			Index: len(b.Requests), OK: true, ServerFlightBytes: flightBytes,
			ClientSegments: count(client.Segments), ClientPayloadSegments: count(client.PayloadSegments),
			ServerSegments: count(server.Segments), ServerPayloadSegments: count(server.PayloadSegments),
		})
	}
	return b
}

func (s direction) hello() []archive.Message {
	if len(s.Records) == 0 || s.Records[0].ContentType != "handshake" {
		return nil
	}
	return []archive.Message{{Name: "ClientHello", Bytes: int(s.Records[0].Length), Segments: int(s.Records[0].Segments)}}
}

// flight names the server's first records, unless they are not the usual flight.
func (s direction) flight() (messages []archive.Message, bytes archive.Optional[int]) {
	for i, expected := range serverFlight {
		if i >= len(s.Records) || s.Records[i].ContentType != expected.contentType || s.Records[i].Length == 0 {
			return nil, archive.Optional[int]{}
		}
		length := int(s.Records[i].Length)
		messages = append(messages, archive.Message{
			Name: expected.name, Bytes: length, Segments: int(s.Records[i].Segments),
			Inferred: expected.contentType == "application_data",
		})
		bytes = archive.Known(bytes.Value + length + recordHeaderBytes)
	}
	return messages, bytes
}

func count(value *uint16) archive.Optional[int] {
	if value == nil {
		return archive.Optional[int]{}
	}
	return archive.Known(int(*value))
}
