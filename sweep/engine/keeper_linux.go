package engine

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/tap"
	"github.com/pqlab/pqlab/sweep/rig"
)

// keeper decides, as a batch's requests come, whose packets go into the archive.
// They wait in files, since every lane holds a batch.
type keeper struct {
	mode           string
	dir            string
	client, server *captureFile
	// A request is slow once it is margin behind the fastest so far, in ms.
	fastest, margin float64
}

// captureFile is a recording whose file is only open while it is added to.
type captureFile struct {
	path      string
	file      *os.File
	recording *tap.Recording
}

func newCaptureFile(dir, side string) *captureFile {
	c := &captureFile{path: filepath.Join(dir, side)}
	c.recording = tap.NewRecording(c, side)
	return c
}

func (c *captureFile) Write(data []byte) (int, error) { return c.file.Write(data) }

func (c *captureFile) add(packets iter.Seq[capture.Packet], keyLog []byte) (err error) {
	if c.file, err = os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	return errors.Join(c.recording.AddStream(packets, keyLog), c.file.Close())
}

func newKeeper(scratch, mode string, rtt time.Duration) (*keeper, error) {
	dir, err := os.MkdirTemp(scratch, "captures-")
	return &keeper{
		mode: mode, dir: dir, client: newCaptureFile(dir, "client"), server: newCaptureFile(dir, "server"),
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
	return errors.Join(k.client.add(result.ClientPackets, result.KeyLog), k.server.add(result.ServerPackets, result.KeyLog))
}

// captures hands over the files, if any request was kept. They last until DiscardCaptures.
func (k *keeper) captures() archive.Captures {
	if k.client.file == nil {
		return archive.Captures{}
	}
	k.dir = ""
	return archive.Captures{ClientFile: k.client.path, ServerFile: k.server.path}
}

// close removes what was not handed over.
func (k *keeper) close() error { return os.RemoveAll(k.dir) }

// DiscardCaptures frees the disk that some attempts' captures waited on.
func DiscardCaptures(attempts []archive.Attempt) {
	for _, attempt := range attempts {
		if file := attempt.Captures.ClientFile; file != "" {
			_ = os.RemoveAll(filepath.Dir(file)) // what stays goes with the temporary folder
		}
	}
}
