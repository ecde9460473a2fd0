// Package tlskeys holds the secrets of key logs, and derives the keys that open
// what a transport has sealed.
package tlskeys

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
)

// Embedded secrets come with the capture, so they must not pile up as it goes on.
const (
	// maxUnused are held for connections yet to come; past it, the oldest go.
	maxUnused = 1 << 16
	// maxUsed stay on, in case the same handshake passes a second interface.
	maxUsed = 256
)

// Keys holds TLS secrets by client random. The zero value is empty.
type Keys struct {
	secrets map[[32]byte]*Secrets
	// Embedded secrets pass from unused to used. A key log's leave logged when they are taken, and stay for good.
	unused, used, logged secretsQueue
	// trials counts the work that Search has done beyond its allowances.
	trials int
}

// Secrets are one connection's, the client's first.
type Secrets struct {
	Handshake, Application [2][]byte
	// Master is TLS 1.2's, and Early the client's for 0-RTT.
	Master, Early []byte
	// Hidden says that they were logged under the random of an encrypted hello.
	Hidden bool

	random       [32]byte
	queue        *secretsQueue
	older, newer *Secrets
}

// secretsQueue is linked through its members, since container/list would cost
// half as much memory again.
type secretsQueue struct {
	oldest, newest *Secrets
	// near is the neighbour of the last to leave.
	near   *Secrets
	length int
}

// Add reads lines in the NSS key log format (RFC 9850), and returns how many
// were well formed, those for other TLS versions included.
func (k *Keys) Add(log []byte) (lines int) { return k.add(log, false) }

// AddEmbedded is Add for secrets that are dropped once they have been used.
func (k *Keys) AddEmbedded(log []byte) { k.add(log, true) }

func (k *Keys) add(log []byte, embedded bool) (lines int) {
	for line := range bytes.Lines(plainText(log)) {
		label, rest := nextField(line)
		randomHex, rest := nextField(rest)
		secretHex, _ := nextField(rest)
		var random [32]byte
		if len(randomHex) != 2*len(random) || len(secretHex) == 0 || label[0] == '#' {
			continue
		}
		_, randomErr := hex.Decode(random[:], randomHex)
		secret, secretErr := hex.AppendDecode(nil, secretHex)
		if randomErr != nil || secretErr != nil {
			continue
		}
		lines++
		const longestSecret = 48 // SHA-384's
		switch is := func(name string) bool { return bytes.EqualFold(label, []byte(name)) }; {
		case len(secret) > longestSecret:
		case is("CLIENT_RANDOM"):
			k.entry(random, embedded).Master = secret
		case is("CLIENT_EARLY_TRAFFIC_SECRET"):
			k.entry(random, embedded).Early = secret
		case is("CLIENT_HANDSHAKE_TRAFFIC_SECRET"):
			k.entry(random, embedded).Handshake[0] = secret
		case is("SERVER_HANDSHAKE_TRAFFIC_SECRET"):
			k.entry(random, embedded).Handshake[1] = secret
		case is("CLIENT_TRAFFIC_SECRET_0"):
			k.entry(random, embedded).Application[0] = secret
		case is("SERVER_TRAFFIC_SECRET_0"):
			k.entry(random, embedded).Application[1] = secret
		}
	}
	return lines
}

// plainText undoes what editors and shells do to a key log. It is ASCII, so
// UTF-16 only adds a mark and zeros.
func plainText(log []byte) []byte {
	for _, mark := range []string{"\ufeff", "\xff\xfe", "\xfe\xff"} {
		log = bytes.TrimPrefix(log, []byte(mark))
	}
	if bytes.IndexByte(log, 0) >= 0 || bytes.IndexByte(log, '\r') >= 0 {
		log = bytes.ReplaceAll(bytes.ReplaceAll(log, []byte{0}, nil), []byte{'\r'}, []byte{'\n'})
	}
	return log
}

func nextField(line []byte) (field, rest []byte) {
	line = bytes.TrimSpace(line)
	for i, c := range line {
		if c <= ' ' {
			return line[:i], line[i:]
		}
	}
	return line, nil
}

func (k *Keys) entry(random [32]byte, embedded bool) *Secrets {
	if k.secrets == nil {
		k.secrets = map[[32]byte]*Secrets{}
	}
	found := k.secrets[random]
	if found == nil {
		found = &Secrets{random: random}
		k.secrets[random] = found
		if embedded {
			k.enqueue(found, &k.unused, maxUnused)
		}
	}
	if !embedded && found.queue != &k.logged {
		found.dequeue()
		k.enqueue(found, &k.logged, math.MaxInt)
	}
	return found
}

// Take returns a connection's secrets, or nil.
func (k *Keys) Take(random [32]byte) *Secrets {
	found := k.secrets[random]
	if found != nil && found.queue != nil {
		embedded := found.queue != &k.logged
		if found.dequeue(); embedded {
			k.enqueue(found, &k.used, maxUsed)
		}
	}
	return found
}

func (k *Keys) enqueue(s *Secrets, queue *secretsQueue, limit int) {
	if queue.length == limit {
		delete(k.secrets, queue.oldest.random)
		queue.oldest.dequeue()
	}
	if s.queue, s.older = queue, queue.newest; s.older != nil {
		s.older.newer = s
	} else {
		queue.oldest = s
	}
	queue.newest = s
	queue.length++
}

func (s *Secrets) dequeue() {
	if s.queue == nil {
		return
	}
	if s.older != nil {
		s.older.newer = s.newer
	} else {
		s.queue.oldest = s.newer
	}
	if s.newer != nil {
		s.newer.older = s.older
	} else {
		s.queue.newest = s.older
	}
	s.queue.length--
	s.queue.near = cmp.Or(s.newer, s.older)
	s.queue, s.older, s.newer = nil, nil, nil
}
