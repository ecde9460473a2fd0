// Package plain opens the regular files of a folder that others may have
// filled. A link, a pipe or a device is refused without being opened.
package plain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// ErrNotRegular is the error for a link, a pipe, a device or a folder.
var ErrNotRegular = errors.New("it is not a regular file")

// CheckFolder refuses a name that is not a real folder.
func CheckFolder(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a link or a file, where a folder belongs", name)
	}
	return err
}

// Stat describes a regular file below real folders. os.Root alone would follow
// a link that stays inside it.
func Stat(root *os.Root, name string) (fs.FileInfo, error) {
	for i := range len(name) {
		if name[i] != '/' {
			continue
		}
		if err := CheckFolder(root, name[:i]); err != nil {
			return nil, err
		}
	}
	info, err := root.Lstat(name)
	if err == nil && !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	return info, err
}

// Open opens a file that Stat admits, and returns its size.
func Open(root *os.Root, name string, flag int) (*os.File, int64, error) {
	if _, err := Stat(root, name); err != nil {
		return nil, 0, err
	}
	// A pipe may have taken its place since.
	file, err := root.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}
