package tlskeys

import "cmp"

// Every browser's hello looks encrypted, so a key log of other connections must
// not cost each handshake a trial of each secret.
const (
	trialsEach   = 32
	trialsShared = 1 << 19
)

// Search finds the secrets of an accepted Encrypted Client Hello. They are logged under
// the hidden hello's random (RFC 9850), so only trying them can tell. Logs are in
// order of time, so it works outwards from the last that were taken. What it finds,
// Take returns for the visible random. Size is that of what opens has to decrypt.
func (k *Keys) Search(visible [32]byte, size int, opens func(serverHandshake []byte) bool) *Secrets {
	cost := 1 + size/2048 // so many bytes take about as long as deriving a key
	for _, queue := range [...]*secretsQueue{&k.unused, &k.logged} {
		start := cmp.Or(queue.near, queue.oldest)
		if start == nil {
			continue
		}
		next := [2]*Secrets{start, start.older}
		for turn, tried := 0, 0; next != [2]*Secrets{} && (tried < trialsEach || k.trials < trialsShared); turn ^= 1 {
			s := next[turn]
			if s == nil {
				continue
			}
			if next[turn] = [2]*Secrets{s.newer, s.older}[turn]; tried >= trialsEach {
				k.trials += cost
			}
			if tried++; s.Handshake[1] != nil && opens(s.Handshake[1]) {
				k.Take(s.random)
				alias := k.entry(visible, true)
				alias.Handshake, alias.Application, alias.Hidden = s.Handshake, s.Application, true
				return k.Take(visible)
			}
		}
	}
	return nil
}
