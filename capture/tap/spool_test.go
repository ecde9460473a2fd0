package tap

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/internal/wire"
	"github.com/pqlab/pqlab/internal/heaptest"
)

// numbered fills a frame as the nth TCP segment from port 443 to a client's port.
func numbered(frame []byte, n int, port uint16) capture.Packet {
	frame[12], frame[14], frame[23], frame[46] = 8, 0x45, 6, 5<<4
	binary.BigEndian.PutUint16(frame[34:], 443)
	binary.BigEndian.PutUint16(frame[36:], port)
	binary.BigEndian.PutUint32(frame[38:], uint32(n))
	return capture.Packet{Time: time.Unix(1, int64(n)), Link: wire.LinkEthernet, Data: frame, Length: len(frame)}
}

func TestASpoolReturnsEveryStreamWholeAndInOrder(t *testing.T) {
	const frames, clients = 9000, 3
	dir, frame := t.TempDir(), make([]byte, 1500)
	spool := NewSpool(dir, 443)
	for n := range frames {
		spool.Add(numbered(frame, n, uint16(1000+n%clients)))
	}
	for client := range clients {
		n := client
		for got := range spool.Packets(uint16(1000 + client)) {
			if want := numbered(frame, n, uint16(1000+client)); !bytes.Equal(got.Data, want.Data) || !got.Time.Equal(want.Time) || got.Length != want.Length {
				t.Fatalf("frame %d came back changed", n)
			}
			n += clients
		}
		if n != frames+client {
			t.Errorf("client %d's frames end at %d", client, n)
		}
	}
	if err := spool.Close(); err != nil {
		t.Error(err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestASpoolsMemoryDoesNotGrowWithItsFrames(t *testing.T) {
	spool, frame, read := NewSpool(t.TempDir(), 0), make([]byte, 1500), 0
	allocated := heaptest.Allocated(func() {
		for n := range 40_000 {
			spool.Add(numbered(frame, n, 1000))
		}
		for range spool.Packets(0) {
			read++
		}
	})
	if err := spool.Close(); err != nil || read != 40_000 || allocated > 8<<20 {
		t.Errorf("read %d frames of 60 MB in all, in %d bytes of heap: %v", read, allocated, err)
	}
}
