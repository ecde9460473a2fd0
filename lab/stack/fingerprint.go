package stack

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// fingerprint is a file's hash, with enough of its state to tell cheaply that the hash still holds.
type fingerprint struct {
	path, sha256 string
	state        fs.FileInfo
}

func takeFingerprint(path string) (fingerprint, error) {
	file, err := os.Open(path)
	if err != nil {
		return fingerprint{}, err
	}
	state, statErr := file.Stat()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fingerprint{path, hex.EncodeToString(hash.Sum(nil)), state}, errors.Join(statErr, err, file.Close())
}

func (f fingerprint) untouched() bool {
	now, err := os.Stat(f.path)
	return err == nil && os.SameFile(now, f.state) && now.Size() == f.state.Size() && now.ModTime().Equal(f.state.ModTime())
}

// CheckUnchanged fails if a file no longer has the hash that Describe gave it.
// It reads only those that have been touched, so it can follow every batch.
func (s *Stack) CheckUnchanged() error {
	s.described.Lock()
	defer s.described.Unlock()
	for _, part := range slices.Sorted(maps.Keys(s.described.parts)) {
		was := s.described.parts[part]
		if was.untouched() {
			continue
		}
		now, err := takeFingerprint(was.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("check stack %s: %w", s.Name, err)
		}
		if now.sha256 != was.sha256 {
			return fmt.Errorf("stack %s has changed in mid-run: its %s, %s, no longer has SHA-256 %.12s; restore it and resume, or choose a new --out",
				s.Name, part, was.path, was.sha256)
		}
		s.described.parts[part] = now
	}
	return nil
}
