package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"
)

// entry is one line of SHA256SUMS.
type entry struct {
	name string
	hash [sha256.Size]byte
}

func newEntry(name string, data []byte) entry { return entry{name, sha256.Sum256(data)} }

// sums is the commit log as read from disk.
type sums struct {
	entries []entry // in the order of commit
	byName  map[string]entry
	// badCount lines are malformed or contradict an earlier one. badLines numbers the first of them.
	badCount int
	badLines []int
	// torn says that the last line has no end. Such a line commits nothing.
	torn bool
}

func parseSums(data []byte) sums {
	s := sums{byName: map[string]entry{}}
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		number++
		if !bytes.HasSuffix(line, []byte("\n")) {
			s.torn = true
			break
		}
		e, ok := parseEntry(strings.TrimRight(string(line), "\r\n"))
		earlier, repeated := s.byName[e.name]
		switch {
		case len(bytes.TrimSpace(line)) == 0:
		case !ok || repeated && earlier != e:
			if s.badCount++; s.badCount <= mostNumbers {
				s.badLines = append(s.badLines, number)
			}
		case !repeated:
			s.entries = append(s.entries, e)
			s.byName[e.name] = e
		}
	}
	return s
}

func parseEntry(line string) (e entry, ok bool) {
	digits, rest, _ := strings.Cut(line, " ")
	hash, err := hex.DecodeString(digits)
	// sha256sum puts a space or a star before the name.
	if err != nil || len(hash) != sha256.Size || rest == "" || rest[0] != ' ' && rest[0] != '*' {
		return entry{}, false
	}
	e = entry{rest[1:], [sha256.Size]byte(hash)}
	return e, fs.ValidPath(e.name) && !strings.ContainsFunc(e.name, unicode.IsControl)
}

func formatSums(entries []entry) []byte {
	var data []byte
	for _, e := range entries {
		data = fmt.Appendf(data, "%x  %s\n", e.hash, e.name)
	}
	return data
}

func (s sums) has(name string) bool {
	_, ok := s.byName[name]
	return ok
}

// of returns the entries of one kind, in the order of commit.
func (s sums) of(kind jsonKind) []entry {
	return slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return !kind.has(e.name) })
}

func (s sums) fault() error {
	switch s.badCount {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("line %d is not the hash and name of one file in the archive", s.badLines[0])
	}
	return fmt.Errorf("lines %s are not the hash and name of one file in the archive", firstNumbers(s.badLines, s.badCount))
}
