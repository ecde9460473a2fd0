package pcapview

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxKeyLog holds the secrets of about 300,000 TLS 1.3 connections.
const maxKeyLog = 256 << 20

var errLongKeyLog = fmt.Errorf("it is over the limit of %d MiB; keep only the lines for this capture", maxKeyLog>>20)

// KeyLog is a file of TLS secrets, as UTF-8.
type KeyLog struct {
	Path string
	Text []byte
}

// ReadKeyLog reads a key log, also in the UTF-16 that PowerShell writes.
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
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(unmarkedEncoding(text)), text)
	}
	return KeyLog{path, text}, err
}

// unmarkedEncoding relies on a key log starting with an ASCII character.
func unmarkedEncoding(text []byte) transform.Transformer {
	switch {
	case len(text) >= 2 && text[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case len(text) >= 2 && text[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}
