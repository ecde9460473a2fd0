package sweep

import (
	"cmp"
	"errors"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/live"
	"github.com/pqlab/pqlab/sweep/internal/rig"
)

// cleanCaptures is how many of a profile's first requests are kept for comparison.
const cleanCaptures = 3

// keeper decides, as a batch's requests come, whose packets go into the archive.
// They wait in files, since every lane holds a batch.
type keeper struct {
	mode           string
	dir            string
	client, server *live.Recording
	// A request is slow once it is margin behind the fastest so far, in ms.
	fastest, margin float64
}

// appendFile is a file that is only open while it is written to.
type appendFile string

func (path appendFile) Write(data []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	written, err := file.Write(data)
	return written, errors.Join(err, file.Close())
}

func newKeeper(scratch, mode string, rtt time.Duration) (*keeper, error) {
	dir, err := os.MkdirTemp(scratch, "captures-")
	recording := func(tap string) *live.Recording {
		return live.NewRecording(appendFile(filepath.Join(dir, tap)), tap)
	}
	return &keeper{
		mode: mode, dir: dir, client: recording("client"), server: recording("server"),
		fastest: math.Inf(1), margin: rig.Millis(min(max(rtt/2, 15*time.Millisecond), 50*time.Millisecond)).Value,
	}, err
}

// took is the time to first byte or, where no request was sent, the connection's whole time.
func took(record *archive.Request) float64 { return cmp.Or(record.TTFB.Value, record.Total.Value) }

func (k *keeper) learn(record archive.Request) {
	// A request that lost a packet may be slow itself, and is no yardstick.
	if record.OK && record.LinkDrops.Value == 0 {
		k.fastest = min(k.fastest, took(&record))
	}
}

func (k *keeper) offer(result *rig.Result) error {
	record := &result.Record
	slow := !record.OK || math.IsInf(k.fastest, 1) || took(record) > k.fastest+k.margin
	record.Captured = k.mode == "all" || k.mode == "slow" && (slow || record.Index < cleanCaptures)
	if !record.Captured {
		return nil
	}
	return errors.Join(k.client.Add(result.ClientPackets, result.KeyLog), k.server.Add(result.ServerPackets, result.KeyLog))
}

func (k *keeper) captures() (archive.Captures, error) {
	client, clientErr := os.ReadFile(filepath.Join(k.dir, "client"))
	server, serverErr := os.ReadFile(filepath.Join(k.dir, "server"))
	if errors.Is(clientErr, os.ErrNotExist) {
		return archive.Captures{}, nil
	}
	return archive.Captures{Client: client, Server: server}, errors.Join(clientErr, serverErr)
}

func (k *keeper) close() error { return os.RemoveAll(k.dir) }
