//go:build linux

// Package spool collects what an endpoint writes, and finds the line that says most.
package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// File is a file that a child appends to and the rig empties. Unlike a pipe it
// needs no reader while the child runs, and never blocks the child.
type File struct{ *os.File }

// New makes an empty file.
func New(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	s := &File{file}
	if err := s.reserve(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// reserve takes room on the disk ahead of the child's writes. On a full one,
// s_client would drop its keys in silence, and other clients fail their handshakes.
func (s *File) reserve() error {
	const room = 16 << 10
	switch err := unix.Fallocate(int(s.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, room); {
	case errors.Is(err, unix.EINTR):
		return s.reserve()
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return &fs.PathError{Op: "reserve room for", Path: s.Name(), Err: err}
	case err == nil:
		return nil
	}
	return CheckRoom(s.Name()) // for a file system that reserves nothing
}

var privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)

// Take returns the start of what has been written, and empties the file. A
// program's words are quoted in archives, so a key among them is cut out.
func (s *File) Take() ([]byte, error) {
	const most = 64 << 10
	data, err := io.ReadAll(io.NewSectionReader(s, 0, most))
	if err != nil || len(data) == 0 {
		return nil, err
	}
	return privateKey.ReplaceAll(data, []byte("(a private key)")), errors.Join(s.Truncate(0), s.reserve())
}

// Close may be called on nil.
func (s *File) Close() error {
	if s == nil {
		return nil
	}
	return s.File.Close()
}

// Gist reduces a program's error output to the one line that says most.
func Gist(output []byte) string {
	var best string
	for line := range strings.Lines(string(output)) {
		line = strings.TrimSpace(line)
		// OpenSSL's form is thread:error:code:library:function:reason:file:line:detail.
		if fields := strings.SplitN(line, ":", 9); len(fields) == 9 && fields[1] == "error" {
			best = strings.TrimSpace(fields[5]+" "+fields[8]) + " (OpenSSL error " + fields[2] + ")"
			break
		}
		if line != "" {
			best = line
		}
	}
	const longest = 300
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, best[:min(len(best), longest)])
}

// CheckRoom returns ENOSPC for a folder whose disk is all but full. Programs
// that write there seldom say so when they fail.
func CheckRoom(dir string) error {
	const leastBytes, leastFiles = 1 << 20, 16
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	// A total of 0 means that there is no limit.
	if err == nil && (disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < leastBytes || disk.Files > 0 && disk.Ffree < leastFiles) {
		err = unix.ENOSPC
	}
	if err != nil {
		return &fs.PathError{Op: "use", Path: dir, Err: err}
	}
	return nil
}
