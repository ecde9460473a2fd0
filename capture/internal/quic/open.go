package quic

import (
	"crypto/sha512"
	"crypto/tls"
	"slices"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
	"github.com/pqlab/pqlab/capture/internal/tlskeys"
)

// initial is one set of Initial keys. A Retry and a change of version each bring another.
type initial struct {
	version *version
	id      string
	// sides are derived when they are needed, and dropped after the handshake.
	sides [2]*protection
}

func (i *initial) open(side uint8, packet []byte, h *header, due int64, room *scratch) (opened, bool) {
	if i.sides[side] == nil {
		i.sides[side] = i.version.initialKeys([]byte(i.id), side)
	}
	o, ok := i.sides[side].open(packet, h, due, room)
	return o, ok && (len(packet) == h.size || readsAsInitial(o))
}

// keys are all of one connection's.
type keys struct {
	// initials has the newest last.
	initials []initial
	log      *tlskeys.Keys
	secrets  *tlskeys.Secrets
	// byType has no Initial keys.
	byType [2][quiclog.ZeroRTT + 1]*protection
	// due is one more than the highest packet number so far.
	due      [2][quiclog.Spaces]int64
	searched bool
	// misses counts the packets for which keys were derived in vain.
	misses int
}

const maxMisses = 64

// open decrypts a packet, if there are keys for it.
func (f *flow) open(side uint8, packet []byte, h *header) (o opened, ok bool) {
	due := &f.keys.due[side][h.kind.Space()]
	if h.kind == quiclog.Initial {
		o, ok = f.openInitial(side, packet, h)
	} else if known := f.keys.byType[side][h.kind]; known != nil {
		o, ok = known.open(packet, h, *due, &f.pool.room)
	} else if f.detail != nil {
		o, ok = f.findKeys(side, packet, h)
	}
	if ok {
		*due = max(*due, o.number+1)
	}
	return o, ok
}

// openInitial tries the keys that it has, and then those of the packet's version (RFC 9368).
func (f *flow) openInitial(side uint8, packet []byte, h *header) (opened, bool) {
	k, due := &f.keys, f.keys.due[side][quiclog.InitialSpace]
	for i := range slices.Backward(k.initials) {
		if known := &k.initials[i]; known.version == h.version {
			if o, ok := known.open(side, packet, h, due, &f.pool.room); ok {
				return o, true
			}
		}
	}
	if other := (initial{version: h.version, id: k.initials[len(k.initials)-1].id}); other.version != k.initials[len(k.initials)-1].version {
		if o, ok := other.open(side, packet, h, due, &f.pool.room); ok {
			k.add(other)
			return o, true
		}
	}
	return opened{}, false
}

func (k *keys) add(next initial) {
	const most = 4
	k.initials = append(k.initials[max(len(k.initials)-most+1, 0):], next)
}

// findKeys opens a side's first packet of a type with the secrets of a key log.
func (f *flow) findKeys(side uint8, packet []byte, h *header) (o opened, ok bool) {
	k, shake, v := &f.keys, &f.detail.handshake, h.version
	random, known := shake.clientRandom()
	if !known || k.log == nil || k.misses >= maxMisses {
		return o, false
	}
	if v == nil {
		v = f.version
	}
	opens := func(secret []byte) bool {
		suites := []uint16{tls.TLS_AES_128_GCM_SHA256, tls.TLS_CHACHA20_POLY1305_SHA256, tlskeys.SuiteAES128CCM}
		switch {
		case len(secret) == sha512.Size384:
			suites = []uint16{tls.TLS_AES_256_GCM_SHA384}
		case shake.Hello.Suite != 0 && h.kind != quiclog.ZeroRTT:
			suites = []uint16{shake.Hello.Suite}
		case len(packet) < h.size:
			return false // there is no tag to tell the suites apart
		}
		for _, suite := range suites {
			p := v.keys(suite, secret)
			if o, ok = p.open(packet, h, 0, &f.pool.room); ok {
				k.byType[side][h.kind] = p
				break
			}
		}
		return ok
	}
	if k.secrets == nil {
		k.secrets = k.log.Take(random)
	}
	if k.secrets == nil && !k.searched && shake.Summary.ECH == fact.ECHOffered && side == quiclog.Server && h.kind == quiclog.Handshake && len(packet) == h.size {
		k.searched, k.secrets = true, k.log.Search(random, len(packet), opens)
	}
	if secret := k.secret(side, h.kind); !ok && secret != nil && !opens(secret) {
		k.misses++
	}
	if ok && h.kind == quiclog.Handshake {
		shake.Summary.Decrypted = true
		shake.SettleECH(k.secrets.Hidden)
	}
	return o, ok
}

func (k *keys) secret(side uint8, kind quiclog.Type) []byte {
	switch {
	case k.secrets == nil:
		return nil
	case kind == quiclog.Handshake:
		return k.secrets.Handshake[side]
	case kind == quiclog.OneRTT:
		return k.secrets.Application[side]
	default:
		return k.secrets.Early
	}
}

// shed frees the keys that the handshake used. A straggler derives them again.
func (k *keys) shed() {
	for i := range k.initials {
		k.initials[i].sides = [2]*protection{}
	}
	for side := range k.byType {
		k.byType[side][quiclog.Handshake], k.byType[side][quiclog.ZeroRTT] = nil, nil
	}
}

func (k *keys) size() (size int) {
	const each = 1600
	for side := range k.byType {
		for _, p := range k.byType[side] {
			if p != nil {
				size += each
			}
		}
		for i := range k.initials {
			if k.initials[i].sides[side] != nil {
				size += each
			}
		}
	}
	return size
}
