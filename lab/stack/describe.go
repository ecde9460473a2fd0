package stack

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/pqlab/pqlab/lab/endpoint"
)

// Info identifies exactly what a stack runs.
type Info struct {
	Name string
	endpoint.Versions
	// SHA256 has the hash, in hex, of each of the driver's parts.
	SHA256 map[string]string
}

// Describe returns the stack's versions and the hashes of its files.
func (s *Stack) Describe(ctx context.Context) (Info, error) {
	info, prints := Info{s.Name, s.Versions(), map[string]string{}}, map[string]fingerprint{}
	parts, _, err := s.Files(ctx)
	for part, path := range parts {
		if prints[part], err = takeFingerprint(path); err != nil {
			break
		}
		info.SHA256[part] = prints[part].sha256
	}
	if err != nil {
		return Info{}, fmt.Errorf("describe stack %s: %w", s.Name, err)
	}
	s.described.Lock()
	defer s.described.Unlock()
	s.described.parts = prints
	return info, nil
}

// Programs lists the programs and libraries that the stack's endpoints load, besides pqlab itself.
func (s *Stack) Programs(ctx context.Context) ([]string, error) {
	_, loaded, err := s.Files(ctx)
	if err != nil {
		return nil, fmt.Errorf("find the files of stack %s: %w", s.Name, err)
	}
	return loaded, nil
}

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
