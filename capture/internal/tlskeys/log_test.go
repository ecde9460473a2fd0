package tlskeys

import (
	"encoding/binary"
	"fmt"
	"testing"
)

func TestOnlyEmbeddedKeysAreDropped(t *testing.T) {
	line := func(n int) (random [32]byte, text []byte) {
		binary.BigEndian.PutUint32(random[:], uint32(n))
		return random, fmt.Appendf(nil, "SERVER_HANDSHAKE_TRAFFIC_SECRET %x %x\n", random, random)
	}
	given, text := line(0)
	keys := new(Keys)
	keys.Add(text)
	for n := range 4 * maxUsed {
		random, text := line(n)
		keys.AddEmbedded(text)
		if first, again := keys.Take(random), keys.Take(random); first == nil || again == nil {
			t.Fatalf("secret %d is missing", n)
		}
	}
	if len(keys.secrets) != maxUsed+1 {
		t.Errorf("%d secrets are held after use", len(keys.secrets))
	}
	for n := range maxUnused + 1000 {
		_, text := line(1<<20 + n)
		keys.AddEmbedded(text)
	}
	if len(keys.secrets) != maxUnused+maxUsed+1 || keys.Take(given) == nil {
		t.Errorf("%d secrets are held, or the given one is not", len(keys.secrets))
	}
}
