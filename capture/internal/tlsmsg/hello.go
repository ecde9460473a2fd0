package tlsmsg

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"

	"github.com/pqlab/pqlab/capture/fact"
)

const (
	extServerName        = 0
	extSupportedGroups   = 10
	extSignatures        = 13
	extALPN              = 16
	extPadding           = 21
	extTicket            = 35
	extDraftKeyShare     = 40 // until TLS 1.3 draft 22
	extPreSharedKey      = 41
	extEarlyData         = 42
	extSupportedVersions = 43
	extPSKModes          = 45
	extKeyShare          = 51
	extQUICParameters    = 57
	extECH               = 0xfe0d
)

// retryRandom stands in a ServerHello that is really a HelloRetryRequest.
var retryRandom = sha256.Sum256([]byte(HelloRetryRequest))

// Hello is what the hellos settle for the rest of the parse.
type Hello struct {
	ClientRandom, ServerRandom [32]byte
	Version, Suite             uint16
	TLS13, offered             bool
}

func (h *Handshake) readClientHello(index int, body cryptobyte.String) {
	var version uint16
	if !body.ReadUint16(&version) || version>>8 != 3 {
		return
	}
	first := !h.Hello.offered
	h.Found, h.Client, h.Hello.offered = true, index, true
	var session, suites, compression cryptobyte.String
	if !body.CopyBytes(h.Hello.ClientRandom[:]) || !first || !body.ReadUint8LengthPrefixed(&session) ||
		!body.ReadUint16LengthPrefixed(&suites) || !body.ReadUint8LengthPrefixed(&compression) {
		return
	}
	offer := &h.Summary.Offer
	offer.Whole = len(body) == 0 || len(body) >= 2 && int(binary.BigEndian.Uint16(body)) <= len(body)-2
	offer.Kind = mix(asSuite, version) + mixAll(asSuite, suites)
	eachExtension(body, h.readClientExtension)
}

func (h *Handshake) readClientExtension(kind uint16, data cryptobyte.String) {
	h.Summary.describeOffer(kind, data)
	if kind == extEarlyData {
		h.Summary.EarlyData = "offered"
	}
	if kind == extECH {
		h.Summary.ECH = fact.ECHOffered
	}
	if kind == extQUICParameters && h.OnParameters != nil {
		h.OnParameters(true, data)
	}
	h.Summary.TicketAsked = h.Summary.TicketAsked || kind == extPSKModes
	var list, item cryptobyte.String
	if !data.ReadUint16LengthPrefixed(&list) {
		return
	}
	const maxListed = 64
	var group uint16
	switch kind {
	case extServerName:
		if list.Skip(1) && list.ReadUint16LengthPrefixed(&item) {
			h.Summary.SNI = printable(item)
		}
	case extSupportedGroups:
		h.Summary.OfferedGroups = make([]string, 0, min(len(list)/2, maxListed))
		for len(h.Summary.OfferedGroups) < maxListed && list.ReadUint16(&group) {
			h.Summary.OfferedGroups = appendGroup(h.Summary.OfferedGroups, group)
		}
	case extKeyShare, extDraftKeyShare:
		for len(h.Summary.KeyShares) < maxListed && list.ReadUint16(&group) && list.ReadUint16LengthPrefixed(&item) {
			h.Summary.KeyShares = appendGroup(h.Summary.KeyShares, group)
		}
	case extALPN:
		for len(h.Summary.ALPN) < maxListed && list.ReadUint8LengthPrefixed(&item) {
			h.Summary.ALPN = append(h.Summary.ALPN, printable(item))
		}
		h.Summary.Protocols = h.Summary.ALPN
	}
}

// appendGroup leaves out GREASE values, which are decoys and name no group.
func appendGroup(names []string, id uint16) []string {
	if isGREASE(id) {
		return names
	}
	return append(names, groupName(id))
}

func (h *Handshake) readServerHello(index int, body cryptobyte.String) string {
	var version, suite uint16
	var random []byte
	var session cryptobyte.String
	if !body.ReadUint16(&version) || !body.ReadBytes(&random, 32) || (version>>8 != 3 && !isDraft(version)) {
		return ServerHello
	}
	if h.Found && index == h.Client {
		return ServerHello // the roles never change, or the two streams would mix
	}
	h.Found, h.Client = true, 1-index
	// The early drafts of TLS 1.3 had no session or compression fields.
	draftLayout := isDraft(version)
	if (!draftLayout && !body.ReadUint8LengthPrefixed(&session)) || !body.ReadUint16(&suite) || (!draftLayout && !body.Skip(1)) {
		return ServerHello
	}
	retry := bytes.Equal(random, retryRandom[:])
	var protocols []string
	eachExtension(body, func(kind uint16, data cryptobyte.String) {
		switch {
		case len(data) < 2:
		case kind == extALPN:
			protocols = chosenProtocol(data)
		case kind == extSupportedVersions:
			version = binary.BigEndian.Uint16(data)
		case (kind == extKeyShare || kind == extDraftKeyShare) && !retry:
			h.setGroup(binary.BigEndian.Uint16(data))
		case kind == extPreSharedKey:
			h.Summary.Resumed = true
		}
	})
	if version == tls.VersionTLS12 && suite>>8 == 0x13 {
		version = tls.VersionTLS13 // only it has these suites, and a snap length may have cut its extension off
	}
	h.Hello.Version, h.Hello.Suite = version, suite
	h.Hello.TLS13 = version == tls.VersionTLS13 || isDraft(version)
	h.Summary.Version, h.Summary.Cipher = versionName(version), cipherName(suite)
	if retry {
		h.Summary.HRR = true
		return HelloRetryRequest
	}
	if h.Summary.SealsTickets = h.Hello.TLS13; !h.Hello.TLS13 {
		h.Summary.Protocols = protocols
		h.SettleECH(false)
	}
	if h.Hello.ServerRandom = [32]byte(random); h.Carrier != nil {
		h.Carrier.InstallKeys()
	}
	return ServerHello
}

// SettleECH notes whether the server answered the hidden hello, if the client offered one.
func (h *Handshake) SettleECH(accepted bool) {
	if accepted {
		h.Summary.ECH = fact.ECHAccepted
	} else if h.Summary.ECH == fact.ECHOffered {
		h.Summary.ECH = fact.ECHUnused
	}
}

// chosenProtocol reads a server's ALPN extension, a list of one.
func chosenProtocol(data cryptobyte.String) []string {
	var name cryptobyte.String
	if !data.Skip(2) || !data.ReadUint8LengthPrefixed(&name) {
		return nil
	}
	return []string{printable(name)}
}

func (h *Handshake) readEncryptedExtensions(body cryptobyte.String) {
	if h.Summary.Protocols = nil; h.Summary.EarlyData != "" {
		h.Summary.EarlyData = "rejected"
	}
	eachExtension(body, func(kind uint16, data cryptobyte.String) {
		if kind == extALPN {
			h.Summary.Protocols = chosenProtocol(data)
		} else if kind == extEarlyData && h.Summary.EarlyData != "" {
			h.Summary.EarlyData = "accepted"
		} else if kind == extQUICParameters && h.OnParameters != nil {
			h.OnParameters(false, data)
		}
	})
}

func isDraft(version uint16) bool { return version>>8 == 0x7f }

func (h *Handshake) setGroup(id uint16) {
	h.Summary.GroupID, h.Summary.Group = id, groupName(id)
}

// eachExtension visits a list of extensions. A list that the capture cut short
// yields what is there, the last one in part.
func eachExtension(body cryptobyte.String, visit func(kind uint16, data cryptobyte.String)) {
	var kind, length uint16
	if !body.Skip(2) {
		return
	}
	for body.ReadUint16(&kind) && body.ReadUint16(&length) {
		size := min(int(length), len(body))
		visit(kind, body[:size])
		body = body[size:]
	}
}
