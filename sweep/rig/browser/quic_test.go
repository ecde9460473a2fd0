package browser

import (
	"encoding/hex"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/pqlab/pqlab/internal/datagram"
)

// RFC 9001, appendix A.3.
func TestTheSampleServerInitialNamesItsGroup(t *testing.T) {
	unhex := func(text string) []byte {
		data, err := hex.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	server := datagram.NewKeys(1, unhex("8394c8f03e515708"), false)
	sample := unhex("cf000000010008f067a5502a4262b5004075c0d95a482cd0991cd25b0aac406a5816b6394100f37a1c69797554780bb38cc5a99f5ede4cf73c3ec2493a1839b3" +
		"dbcba3f6ea46c5b7684df3548e7ddeb9c3bf9c73cc3f3bded74b562bfb19fb84022f8ef4cdd93795d77d06edbb7aaf2f58891850abbdca3d20398c276456cbc42158407dd074ee")
	for length := range len(sample) + 1 {
		want := ""
		if length == len(sample) {
			want = "X25519"
		}
		x := &exchange{conn: &oneDatagram{io.Discard, sample[:length]}, server: server, early: map[uint64][]byte{}}
		if got := groupName(chosenGroup(x.next)); got != want {
			t.Errorf("%d bytes of it gave %q, want %q", length, got, want)
		}
	}
}

func TestRandomFramesNameNoGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		frames := make([]byte, random.IntN(40))
		for i := range frames {
			frames[i] = byte(random.IntN(7) | random.IntN(4)*random.IntN(2)<<6)
		}
		x := &exchange{conn: new(oneDatagram), early: map[uint64][]byte{}}
		if x.takeFrames(frames); chosenGroup(x.next) != 0 {
			t.Fatalf("%x names a group", frames)
		}
	}
}

type oneDatagram struct {
	io.Writer
	data []byte
}

func (d *oneDatagram) Read(into []byte) (n int, err error) {
	if d.data == nil {
		return 0, io.EOF
	}
	n, d.data = copy(into, d.data), nil
	return n, nil
}
