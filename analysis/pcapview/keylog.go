package pcapview

import (
	"fmt"
	"io"
)

// maxKeyLog holds the secrets of about 300,000 TLS 1.3 connections.
const maxKeyLog = 256 << 20

var errLongKeyLog = fmt.Errorf("it is over the limit of %d MiB; keep only the lines for this capture", maxKeyLog>>20)

// KeyLog is a file of TLS secrets.
type KeyLog struct {
	Path string
	Text []byte
}

// ReadKeyLog reads a key log as it is; the analyser knows its encodings.
func ReadKeyLog(path string) (KeyLog, error) {
	file, err := open(path)
	if err != nil {
		return KeyLog{}, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxKeyLog {
		return KeyLog{}, errLongKeyLog
	}
	// A pipe has no size.
	text, err := io.ReadAll(io.LimitReader(file, maxKeyLog+1))
	if len(text) > maxKeyLog {
		return KeyLog{}, errLongKeyLog
	}
	return KeyLog{path, text}, err
}
