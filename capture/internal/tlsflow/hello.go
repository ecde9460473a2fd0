package tlsflow

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"

	"golang.org/x/crypto/cryptobyte"
)

const (
	extServerName        = 0
	extSupportedGroups   = 10
	extALPN              = 16
	extDraftKeyShare     = 40 // until TLS 1.3 draft 22
	extPreSharedKey      = 41
	extEarlyData         = 42
	extSupportedVersions = 43
	extPSKModes          = 45
	extKeyShare          = 51
)

// retryRandom stands in a ServerHello that is really a HelloRetryRequest.
var retryRandom = sha256.Sum256([]byte(HelloRetryRequest))

// helloState is what the hellos settle for the rest of the parse.
type helloState struct {
	clientRandom, serverRandom [32]byte
	offered                    bool
	version                    uint16
	suite                      uint16
	tls13                      bool
}

func (p *Parser) readClientHello(index int, body cryptobyte.String) {
	var version uint16
	if !body.ReadUint16(&version) || version>>8 != 3 {
		return
	}
	first := !p.hello.offered
	p.found, p.client, p.hello.offered = true, index, true
	var session, suites, compression cryptobyte.String
	if !body.CopyBytes(p.hello.clientRandom[:]) || !first || !body.ReadUint8LengthPrefixed(&session) ||
		!body.ReadUint16LengthPrefixed(&suites) || !body.ReadUint8LengthPrefixed(&compression) {
		return
	}
	eachExtension(body, p.readClientExtension)
}

func (p *Parser) readClientExtension(kind uint16, data cryptobyte.String) {
	if kind == extEarlyData {
		p.summary.EarlyData = "offered"
	}
	p.summary.TicketAsked = p.summary.TicketAsked || kind == extPSKModes
	var list, item cryptobyte.String
	if !data.ReadUint16LengthPrefixed(&list) {
		return
	}
	const maxListed = 64
	var group uint16
	switch kind {
	case extServerName:
		if list.Skip(1) && list.ReadUint16LengthPrefixed(&item) {
			p.summary.SNI = printable(item)
		}
	case extSupportedGroups:
		p.summary.OfferedGroups = make([]string, 0, min(len(list)/2, maxListed))
		for len(p.summary.OfferedGroups) < maxListed && list.ReadUint16(&group) {
			p.summary.OfferedGroups = appendGroup(p.summary.OfferedGroups, group)
		}
	case extKeyShare, extDraftKeyShare:
		for len(p.summary.KeyShares) < maxListed && list.ReadUint16(&group) && list.ReadUint16LengthPrefixed(&item) {
			p.summary.KeyShares = appendGroup(p.summary.KeyShares, group)
		}
	case extALPN:
		for len(p.summary.ALPN) < maxListed && list.ReadUint8LengthPrefixed(&item) {
			p.summary.ALPN = append(p.summary.ALPN, printable(item))
		}
		p.summary.Protocols = p.summary.ALPN
	}
}

// appendGroup leaves out GREASE values, which are decoys and name no group.
func appendGroup(names []string, id uint16) []string {
	if id&0x0f0f == 0x0a0a && id>>8 == id&0xff {
		return names
	}
	return append(names, groupName(id))
}

func (p *Parser) readServerHello(index int, body cryptobyte.String) string {
	var version, suite uint16
	var random []byte
	var session cryptobyte.String
	if !body.ReadUint16(&version) || !body.ReadBytes(&random, 32) || (version>>8 != 3 && !isDraft(version)) {
		return ServerHello
	}
	if p.found && index == p.client {
		return ServerHello // the roles never change, or the two streams would mix
	}
	p.found, p.client = true, 1-index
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
			p.setGroup(binary.BigEndian.Uint16(data))
		case kind == extPreSharedKey:
			p.summary.Resumed = true
		}
	})
	p.hello.version, p.hello.suite = version, suite
	p.hello.tls13 = version == tls.VersionTLS13 || isDraft(version)
	p.summary.Version, p.summary.Cipher = versionName(version), cipherName(suite)
	if retry {
		p.summary.HRR = true
		return HelloRetryRequest
	}
	if p.summary.SealsTickets = p.hello.tls13; !p.hello.tls13 {
		p.summary.Protocols = protocols
	}
	p.hello.serverRandom, p.summary.Overhead = [32]byte(random), p.overhead()
	p.installKeys()
	return ServerHello
}

// chosenProtocol reads a server's ALPN extension, a list of one.
func chosenProtocol(data cryptobyte.String) []string {
	var name cryptobyte.String
	if !data.Skip(2) || !data.ReadUint8LengthPrefixed(&name) {
		return nil
	}
	return []string{printable(name)}
}

func (p *Parser) readEncryptedExtensions(body cryptobyte.String) {
	if p.summary.Protocols = nil; p.summary.EarlyData != "" {
		p.summary.EarlyData = "rejected"
	}
	eachExtension(body, func(kind uint16, data cryptobyte.String) {
		if kind == extALPN {
			p.summary.Protocols = chosenProtocol(data)
		} else if kind == extEarlyData && p.summary.EarlyData != "" {
			p.summary.EarlyData = "accepted"
		}
	})
}

func isDraft(version uint16) bool { return version>>8 == 0x7f }

func (p *Parser) setGroup(id uint16) {
	p.summary.GroupID, p.summary.Group = id, groupName(id)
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
