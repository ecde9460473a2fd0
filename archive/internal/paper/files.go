package paper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	kindHTTP          = "HTTP"
	kindNetem         = "impairment"
	kindCapacity      = "capacity"
	kindSpeed         = "speed"
	kindPacketization = "packetization"
	// kindCaptureInfo is read as part of the packetization record beside it.
	kindCaptureInfo = "capture metadata"

	lastSpeedID = 17
)

var (
	numberedName = regexp.MustCompile(`^(\d{1,9})-(.+)\.json$`)
	releaseDir   = regexp.MustCompile(`^openssl-(\d+\.\d+\.\d+)$`)
)

// file is a published file, and what its name and place say about it.
type file struct {
	// It is opened as name within root, so that no link leads elsewhere.
	root, name string
	// full is its absolute path, with slashes; shown starts from the user's
	// argument; published is its path in the authors' repository, where known.
	full, shown, published string

	kind string
	id   int
	// title is the name between the run ID and the extension.
	title string
	// host and release are empty where the folders do not say.
	host, release string
	captureInfo   *file
}

// list returns the records to read, in the order that numbers their repeats.
func (d *Data) list(ctx context.Context, sources []string) ([]file, error) {
	found := map[string]file{}
	for _, source := range sources {
		if err := d.walk(ctx, source, found); err != nil {
			return nil, err
		}
	}
	var files []file
	for _, f := range found {
		if reason := f.classify(); reason != "" {
			d.Skipped[reason]++
			continue
		}
		if info, ok := found[path.Join(path.Dir(f.full), "metadata.json")]; ok && f.kind == kindPacketization {
			f.captureInfo = &info
		}
		if _, paired := found[path.Join(path.Dir(f.full), "analysis.json")]; f.kind != kindCaptureInfo {
			files = append(files, f)
		} else if !paired {
			d.Skipped["metadata.json without its analysis.json"]++
		}
	}
	slices.SortFunc(files, func(a, b file) int {
		return cmp.Or(cmp.Compare(b.host, a.host), cmp.Compare(a.release, b.release), cmp.Compare(a.id, b.id), cmp.Compare(a.full, b.full))
	})
	// Names alone decide this, so a later run never stands in for a damaged first.
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(f file) bool {
		profile := path.Join(path.Dir(f.full), f.title)
		later := f.kind == kindNetem && seen[profile]
		if seen[profile] = true; later {
			d.Skipped["later runs of an impairment profile"]++
		}
		return later
	}), nil
}

// walk follows the source itself if it is a link, and no link below it.
func (d *Data) walk(ctx context.Context, source string, found map[string]file) error {
	dir, info, err := resolve(source)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		full := filepath.ToSlash(dir)
		found[full] = file{root: filepath.Dir(dir), name: path.Base(full), full: full, shown: source}
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", source, err)
	}
	defer func() { _ = root.Close() }()
	start := "."
	if raw, err := root.Stat("data/raw"); err == nil && raw.IsDir() {
		start = "data/raw" // the rest of the repository is code and derived tables
	}
	return fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		shown := filepath.Join(source, filepath.FromSlash(name))
		switch {
		case err != nil && name == start:
			return fmt.Errorf("cannot read %s: %w", shown, err)
		case err != nil:
			d.damaged(shown, err)
		case entry.IsDir() && name != start && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			d.Skipped["symbolic links"]++
		case !entry.IsDir() && entry.Name() != sumsFile:
			full := path.Join(filepath.ToSlash(dir), name)
			found[full] = file{root: dir, name: name, full: full, shown: shown}
		}
		return ctx.Err()
	})
}

func resolve(source string) (string, fs.FileInfo, error) {
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("there is no file or folder %s; name a copy of the paper's repository, or a part of it", source)
	} else if err != nil {
		return "", nil, fmt.Errorf("cannot read %s: %w", source, err)
	}
	full, err := filepath.Abs(source)
	if err == nil {
		full, err = filepath.EvalSymlinks(full)
	}
	return full, info, err
}

// classify fills in what the path says, or returns why the file is skipped.
func (f *file) classify() (skipped string) {
	dirs, base := strings.Split(path.Dir(f.full), "/"), path.Base(f.full)
	for _, dir := range dirs[max(len(dirs)-2, 0):] {
		if strings.HasPrefix(dir, "unsupported") {
			return "unsupported groups"
		} else if dir == "netem-pcaps" {
			return "netem-pcaps, which are not of the measured requests"
		}
	}
	f.locate(dirs, base)
	if base == "analysis.json" || base == "metadata.json" {
		if f.host == labServer || f.release != "" && f.release != nativeRelease {
			return "packetization outside the laptop's openssl-3.5.0"
		}
		if f.kind = kindPacketization; base == "metadata.json" {
			f.kind = kindCaptureInfo
		}
		return ""
	}
	if match := numberedName.FindStringSubmatch(base); match != nil {
		f.id, _ = strconv.Atoi(match[1]) // at most nine digits
		f.title = match[2]
	}
	switch {
	case strings.HasPrefix(f.title, "http-playwright"):
		return "Playwright records"
	case strings.HasPrefix(f.title, "http-"):
		f.kind = kindHTTP
	case strings.HasPrefix(f.title, "netem-http-"):
		f.kind = kindNetem
	case strings.HasPrefix(f.title, "capacity-http-"):
		f.kind = kindCapacity
	case f.title == "packetization":
		return "packetization digests"
	case f.id >= 1 && f.id <= lastSpeedID:
		f.kind = kindSpeed
	default:
		return "files not named as records"
	}
	return ""
}

// locate reads the host and the release off the nearest openssl-<release> folder.
func (f *file) locate(dirs []string, base string) {
	const deepest = 3 // openssl-3.5.0/packetization/<scenario>
	f.published = base
	for i := len(dirs) - 1; i >= max(len(dirs)-deepest, 1); i-- {
		match := releaseDir.FindStringSubmatch(dirs[i])
		if match == nil {
			continue
		}
		f.release, f.published = match[1], path.Join(path.Join(dirs[i:]...), base)
		switch dirs[i-1] {
		case labServer:
			f.host, f.published = labServer, path.Join("data/raw", labServer, f.published)
		case "raw":
			f.host, f.published = laptop, path.Join("data/raw", f.published)
		}
		return
	}
}
