package grid

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// filesKey is also the cert column of a configuration that has it.
const filesKey = "files"

var fileParts = []string{"chain", "key", "root"}

// folderOf is where a grid's relative paths start. A grid from a pipe has no folder of its own.
func folderOf(file string) (string, error) {
	folder := filepath.Dir(file)
	if folder == "/dev" || folder == "/dev/fd" || folder == "/proc/self/fd" {
		folder = "."
	}
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", fmt.Errorf("find the current folder: %w", err)
	}
	return absolute, nil
}

func (d document) resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.dir, path)
}

// readFiles reads "{chain: FILE, key: FILE, root: FILE}". The definition holds the
// paths as typed, so that a grid may move, and a digest of all but the private key,
// which a chain that is re-issued does without.
func (d document) readFiles(n *tree.Node, reissued bool) (files Files, definition string, err error) {
	if err := n.AllowOnly(fileParts); err != nil {
		return files, "", err
	}
	if n.Get("chain") == nil || n.Get("key") == nil && !reissued {
		return files, "", n.At.Errorf(`files: needs a chain and a key; write "files: {chain: fullchain.pem, key: key.pem}"`)
	}
	for i, path := range []*string{&files.Chain, &files.Key, &files.Root} {
		part, item := fileParts[i], n.Get(fileParts[i])
		if item == nil || reissued && part == "key" {
			continue
		}
		typed, err := item.Single(part)
		if err != nil {
			return files, "", err
		}
		// The grid's text goes into the archive, and so must hold no key.
		if strings.Contains(typed, "-----BEGIN") {
			return files, "", item.At.Errorf("%s: holds PEM text; save it in a file, and give the file's path", part)
		}
		typed = cmp.Or(strings.TrimSpace(item.Exact), typed)
		*path = d.resolve(typed)
		digest := ""
		if part == "key" {
			err = checkFile(*path)
		} else {
			digest, err = digestOf(*path)
		}
		if err != nil && !d.unread {
			return files, "", item.At.Blame(part, err)
		}
		definition += fmt.Sprintf(" %s %q%s", part, filepath.Clean(typed), digest)
	}
	return files, definition, nil
}

func checkFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return unreadable(path, err)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; give a file's path", path)
	case info.Size() > maxFileBytes:
		return fmt.Errorf("%s is larger than %d MiB; check that it is the right file", path, maxFileBytes>>20)
	}
	return nil
}

// digestOf ties a profile to a file's content, so that a sweep never resumes over an edit.
func digestOf(path string) (string, error) {
	if err := checkFile(path); err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", unreadable(path, err)
	}
	sum := sha256.Sum256(data)
	return fmt.Sprintf(" sha256:%x", sum[:8]), nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s cannot be read (%w); check its permissions and its path, which starts at the grid's folder", path, err)
}
