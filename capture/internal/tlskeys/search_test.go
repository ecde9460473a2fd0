package tlskeys

import (
	"encoding/binary"
	"fmt"
	"testing"
)

func TestSearchIsBoundedAndStillFindsNeighbours(t *testing.T) {
	const secrets, decoys = 5000, 1000
	var keys Keys
	for i := range secrets {
		keys.Add(fmt.Appendf(nil, "SERVER_HANDSHAKE_TRAFFIC_SECRET %064x %04x\n", i, i))
	}
	trials := 0
	search := func(want int) *Secrets {
		return keys.Search([32]byte{1, byte(want)}, 100, func(secret []byte) bool {
			trials++
			return int(binary.BigEndian.Uint16(secret)) == want
		})
	}
	if found := search(4000); found == nil || keys.Take([32]byte{1, 4000 % 256}) != found {
		t.Fatal("a distant secret was not found, or not remembered")
	}
	for range decoys {
		search(-1)
	}
	if trials > trialsShared+(decoys+1)*trialsEach {
		t.Errorf("%d trials", trials)
	}
	if search(3995) == nil || search(4003) == nil {
		t.Error("a neighbour of the last secret was not found")
	}
}
