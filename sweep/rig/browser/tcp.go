package browser

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"slices"
)

const recordHandshake = 22

// AskOverTCP returns the server's choice, or "" if it makes none before the connection fails.
func AskOverTCP(conn io.ReadWriter, serverName string) (group string, err error) {
	hello, err := clientHello(serverName, nil)
	if err != nil {
		return "", err
	}
	_, _ = conn.Write(slices.Concat([]byte{recordHandshake}, numbers(tls.VersionTLS10), sized(2, hello))) // a failed write shows as a failed read
	const longestFlight = 1 << 20
	from := io.LimitReader(conn, longestFlight)
	return groupName(chosenGroup(func() []byte { return nextHandshakeRecord(from) })), nil
}

// nextHandshakeRecord returns nil for anything else, such as an alert or the end.
func nextHandshakeRecord(from io.Reader) []byte {
	var header [5]byte
	if _, err := io.ReadFull(from, header[:]); err != nil || header[0] != recordHandshake {
		return nil
	}
	record := make([]byte, binary.BigEndian.Uint16(header[3:]))
	if _, err := io.ReadFull(from, record); err != nil {
		return nil
	}
	return record
}
