package tlsflow

import (
	"bytes"
	"encoding/hex"
)

// Keys holds TLS 1.3 traffic secrets by client random. The zero value is empty.
type Keys struct {
	secrets map[[32]byte]*secrets
}

// secrets are one connection's, the client's first.
type secrets struct {
	handshake, application [2][]byte
}

// Add reads lines in the NSS key log format (RFC 9850), and returns how many
// were well formed, those for other TLS versions included.
func (k *Keys) Add(log []byte) (lines int) {
	log = bytes.TrimPrefix(log, []byte("\ufeff"))
	for line := range bytes.FieldsFuncSeq(log, func(r rune) bool { return r == '\n' || r == '\r' }) {
		fields := bytes.Fields(line)
		if len(fields) != 3 || fields[0][0] == '#' {
			continue
		}
		random, randomErr := hex.AppendDecode(nil, fields[1])
		secret, secretErr := hex.AppendDecode(nil, fields[2])
		if randomErr != nil || secretErr != nil || len(random) != 32 {
			continue
		}
		lines++
		switch string(bytes.ToUpper(fields[0])) {
		case "CLIENT_HANDSHAKE_TRAFFIC_SECRET":
			k.entry(random).handshake[0] = secret
		case "SERVER_HANDSHAKE_TRAFFIC_SECRET":
			k.entry(random).handshake[1] = secret
		case "CLIENT_TRAFFIC_SECRET_0":
			k.entry(random).application[0] = secret
		case "SERVER_TRAFFIC_SECRET_0":
			k.entry(random).application[1] = secret
		}
	}
	return lines
}

func (k *Keys) entry(random []byte) *secrets {
	if k.secrets == nil {
		k.secrets = map[[32]byte]*secrets{}
	}
	key := [32]byte(random)
	if k.secrets[key] == nil {
		k.secrets[key] = new(secrets)
	}
	return k.secrets[key]
}
