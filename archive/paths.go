package archive

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether a path is a folder or lies inside it. Neither need exist.
func Within(path, dir string) bool {
	dir = realPath(dir)
	outer, _ := os.Stat(dir) // no file is the same as a missing one
	return slices.ContainsFunc(lineage(path), func(path string) bool {
		info, _ := os.Stat(path)
		return path == dir || os.SameFile(info, outer)
	})
}

// AmongRecords reports whether a path, which need not exist, is or lies in one of an archive's RecordNames.
func AmongRecords(path string) bool {
	return slices.ContainsFunc(lineage(path), func(path string) bool {
		_, err := os.Lstat(filepath.Join(filepath.Dir(path), manifestFile))
		// Some file systems ignore letter case.
		return err == nil && slices.ContainsFunc(RecordNames(), func(name string) bool { return strings.EqualFold(name, filepath.Base(path)) })
	})
}

// lineage returns where a path really is, and each folder above that.
func lineage(path string) (paths []string) {
	for path = realPath(path); !slices.Contains(paths, path); path = filepath.Dir(path) {
		paths = append(paths, path)
	}
	return paths
}

// realPath makes a path absolute, and resolves the links in as much of it as exists.
func realPath(path string) string {
	const separator = string(filepath.Separator)
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		path = cwd + separator + path
	}
	for existing, rest := path, ""; ; {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(resolved, rest)
		}
		dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(existing), separator))
		if name == "" {
			return filepath.Clean(path)
		}
		existing, rest = dir, filepath.Join(name, rest)
	}
}
