package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/invoker"
)

// checkExportPath keeps an export from replacing a device, a link or a result.
func checkExportPath(out string) error {
	if info, err := os.Stat(folderOf(out)); err != nil || !info.IsDir() {
		return badInput("--out %s: there is no folder %s; create it first", out, filepath.Dir(out))
	}
	if info, err := os.Lstat(out); err == nil && !info.Mode().IsRegular() {
		return badInput("--out %s is not a regular file; name a file, or leave --out off for standard output", out)
	}
	if archive.AmongRecords(out) {
		return badInput("--out %s is among the records of an archive; name another file", out)
	}
	return nil
}

// folderOf is filepath.Dir as the kernel sees it, where "link/.." is not ".".
func folderOf(path string) string {
	dir, _ := filepath.Split(path)
	return cmp.Or(dir, ".")
}

// streamToFile replaces a file in one step, or leaves it as it was.
func streamToFile(path string, write func(io.Writer) error) error {
	if err := invoker.Current().StreamFile(path, write); err != nil {
		return outputError(fmt.Errorf("cannot write %s: %w", path, err))
	}
	return nil
}

// outputError marks a refused link as the user's to correct.
func outputError(err error) error {
	if errors.Is(err, invoker.ErrLink) {
		return badInput("%w; name a place where you may write", err)
	}
	return err
}
