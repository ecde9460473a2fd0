package paper

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/archive/internal/plain"
)

const (
	sumsFile = "SHA256SUMS"
	// maxFileBytes is fifty times a published record of 1000 requests.
	maxFileBytes = 16 << 20
	// maxValues keeps a file of empty objects from growing thirtyfold in memory.
	maxValues = 1_000_000
	// maxImportBytes bounds all the records together, since all are held until the last is read.
	maxImportBytes = 4 << 30
)

var byteOrderMark = []byte("\ufeff")

// checksums is a data/SHA256SUMS, by name. Its names are only looked up, never opened.
type checksums map[string]string

// checkTotal refuses an import that is too large, before any of it is read.
func checkTotal(files []file) error {
	var total int64
	for _, f := range files {
		if info, err := os.Lstat(filepath.FromSlash(f.full)); err == nil && info.Size() <= maxFileBytes {
			total += info.Size()
		}
	}
	if total > maxImportBytes {
		return fmt.Errorf("the records together are larger than the limit of %d GiB; import them in parts", int64(maxImportBytes)>>30)
	}
	return nil
}

// load returns a file's JSON, and whether a SHA256SUMS vouches for it.
func (d *Data) load(f file) (data []byte, checked bool, err error) {
	if data, err = readBounded(f.root, f.name); err != nil {
		return nil, false, err
	}
	if at := strings.LastIndex(f.full, "/raw/"); at >= 0 {
		if want, listed := d.checksums(filepath.FromSlash(f.full[:at+1]))[f.full[at+1:]]; listed {
			// Git on Windows checks text out with CRLF.
			if hash(data) != want && hash(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))) != want {
				return nil, false, errors.New("its contents do not match " + sumsFile)
			}
			checked = true
		}
	}
	return bytes.TrimPrefix(data, byteOrderMark), checked, nil
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// checksums reads the list in dir once, and reports then what is wrong with it.
func (d *Data) checksums(dir string) checksums {
	sums, read := d.sums[dir]
	if !read {
		var err error
		if sums, err = readChecksums(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			d.damaged(filepath.Join(dir, sumsFile), err)
		}
		d.sums[dir] = sums
	}
	return sums
}

func readChecksums(dir string) (checksums, error) {
	data, fault := readBounded(dir, sumsFile)
	sums := checksums{}
	number := 0
	for line := range strings.Lines(string(bytes.TrimPrefix(data, byteOrderMark))) {
		number++
		digits, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sum, err := hex.DecodeString(digits); err == nil && len(sum) == sha256.Size && name != "" {
			sums[strings.TrimPrefix(strings.TrimLeft(name, " *"), "./")] = strings.ToLower(digits)
		} else if digits != "" && fault == nil {
			fault = fmt.Errorf("line %d is not a hash and a name", number)
		}
	}
	return sums, fault
}

// readBounded reads a regular file that is within the limit.
func readBounded(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	opened, size, err := plain.Open(root, name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	if size > maxFileBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxFileBytes>>20)
	}
	return io.ReadAll(io.LimitReader(opened, size))
}

// decode words JSON's errors for someone who has the file, not the code.
func decode(data []byte, into any) error {
	if bytes.Count(data, []byte(",")) >= maxValues {
		return fmt.Errorf("it holds more than the limit of %d values", maxValues)
	}
	err := json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf("it is not JSON in UTF-8: line %d: %w", line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("it is not a JSON object")
		}
		return fmt.Errorf("%s cannot be the %s that it is", wrong.Field, wrong.Value)
	}
	return err
}
