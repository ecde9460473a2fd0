// Package archive reads and writes pqlab's results on disk.
//
// An archive is a folder of files that never change, and a SHA256SUMS that
// serves as their commit log: a file counts once its line is there.
// docs/archive.md specifies the format.
package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pqlab/pqlab/internal/invoker"
)

var (
	// ErrNotArchive is wrapped by errors about a path that holds something else.
	ErrNotArchive = errors.New("not a pqlab archive")
	// ErrNewerFormat is wrapped by errors about an archive of a later release.
	ErrNewerFormat = errors.New("written by a newer pqlab")
)

const (
	manifestFile = "archive.json"
	sumsFile     = "SHA256SUMS"
	lockFile     = ".lock"
	runsDir      = "runs"
	profilesDir  = "profiles"
	mapsDir      = "maps"
	plansDir     = "plans"
	earlierDir   = "earlier"
	setAsideDir  = "set-aside"
	tempPrefix   = invoker.TempPrefix

	attemptMark         = ".attempt"
	recordSuffix        = ".csv"
	clientCaptureSuffix = ".client.pcapng"
	serverCaptureSuffix = ".server.pcapng"

	maxIDBytes = 255
)

// recordDirs hold every file that has a hash, bar the manifest.
var recordDirs = []string{runsDir, profilesDir, mapsDir, plansDir}

// RecordNames returns the top-level names that only an archive's Writer may touch.
func RecordNames() []string { return append([]string{sumsFile, manifestFile, lockFile}, recordDirs...) }

// outsideSums lists the top-level names that belong in an archive and have no hash.
var outsideSums = append([]string{sumsFile, lockFile, setAsideDir, earlierDir}, derivedNames...)

// derivedNames can be made again from the rest.
var derivedNames = []string{"report.html", "figures"}

type batchKey struct {
	profile string
	index   int
}

func (k batchKey) file(suffix string) string {
	return fmt.Sprintf("%s/%s/%04d%s", profilesDir, k.profile, k.index, suffix)
}

// attemptInfix comes before the suffixes of a batch's nth superseded attempt, counted from 1.
func attemptInfix(n int) string { return attemptMark + strconv.Itoa(n) }

// parseBatchFile is the inverse of batchKey.file. The suffix of a superseded
// attempt's file includes its infix, so only a record that counts has recordSuffix.
func parseBatchFile(name string) (key batchKey, suffix string, ok bool) {
	for _, suffix := range []string{recordSuffix, clientCaptureSuffix, serverCaptureSuffix} {
		number, attempt, _ := strings.Cut(strings.TrimSuffix(path.Base(name), suffix), attemptMark)
		if n, err := strconv.Atoi(attempt); err == nil && n > 0 {
			suffix = attemptInfix(n) + suffix
		}
		index, err := strconv.Atoi(number)
		key := batchKey{path.Base(path.Dir(name)), index}
		if err == nil && key.file(suffix) == name {
			return key, suffix, true
		}
	}
	return batchKey{}, "", false
}

// jsonKind is a kind of JSON file that is named after an ID.
type jsonKind struct {
	noun, dir, suffix string
	encode            func(any) ([]byte, error)
}

var (
	runFiles    = jsonKind{"run", runsDir, ".json", encodeJSON}
	endingFiles = jsonKind{"run", runsDir, ".ended", encodeJSON}
	planFiles   = jsonKind{"plan", plansDir, ".json", encodeJSON}
	mapFiles    = jsonKind{"map", mapsDir, ".json", json.Marshal}
)

func (k jsonKind) file(id string) string { return k.dir + "/" + id + k.suffix }

func (k jsonKind) has(name string) bool { return path.Dir(name) == k.dir && path.Ext(name) == k.suffix }

// isHashedName reports whether the format gives a name to a file with a hash.
func isHashedName(name string) bool {
	_, _, inBatch := parseBatchFile(name)
	return inBatch || isJSONFile(name)
}

func isJSONFile(name string) bool {
	return name == manifestFile || runFiles.has(name) || endingFiles.has(name) || mapFiles.has(name) || planFiles.has(name)
}

func isTemp(name string) bool { return strings.HasPrefix(path.Base(name), tempPrefix) }

// checkID admits the names that are one path element on every system, and
// that sha256sum writes without escapes.
func checkID(kind, id string) error {
	if id == "" || len(id) > maxIDBytes || id[0] == '.' || !utf8.ValidString(id) ||
		strings.ContainsAny(id, `/\:*?"<>|`) || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("the %s ID %q is not safe as a file name", kind, id)
	}
	return nil
}
