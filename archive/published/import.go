// Package published imports the measurements that V. Dubetskyy and M.-D. Cano
// published with their study of post-quantum TLS. docs/paper.md describes it.
package published

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/archive/internal/paper"
	"github.com/pqlab/pqlab/internal/invoker"
)

// Options says what to import, and where to.
type Options struct {
	// Sources are the authors' repository, or any folders and files of it.
	Sources []string
	// Dir is the new archive. It must not exist yet, or be empty.
	Dir string
	// Version and Command go into the provenance.
	Version string
	Command []string
}

// Summary accounts for the files of an import.
type Summary struct {
	// Profiles and Requests count what was read, and so what the archive holds.
	Profiles, Requests int
	paper.Account
	// Credit must accompany the data.
	Credit string
}

// InputError is a refusal of the sources or the folder, before anything was written.
type InputError struct{ error }

// Unwrap returns the cause.
func (e InputError) Unwrap() error { return e.error }

// Import writes every sound record into a new archive. After an error there is
// no archive, and the Summary still names the damaged and skipped files.
func Import(ctx context.Context, o Options) (Summary, error) {
	o.Dir = filepath.Clean(o.Dir)
	exists, err := checkTarget(o.Dir)
	if err != nil {
		return Summary{}, err
	}
	data, err := paper.Read(ctx, o.Sources)
	if err != nil {
		return Summary{}, InputError{err}
	}
	s := Summary{Profiles: len(data.Profiles), Account: data.Account}
	if s.Profiles == 0 {
		return s, InputError{fmt.Errorf("%s holds no record to import; name a sound, unpacked copy of "+
			"github.com/trustlabupct/pqc-tls-openssl-benchmarks, or a part of its data/raw", strings.Join(o.Sources, ", "))}
	}
	s.Credit = data.Runs[0].Credit
	for _, p := range data.Profiles {
		s.Requests += p.Requests
	}
	if !exists {
		return s, writeNew(ctx, data, o)
	}
	// A mount point or a working directory cannot be replaced by a rename.
	target, err := invoker.Current().OpenFolder(o.Dir)
	if err != nil {
		return s, unusable(o.Dir, err)
	}
	defer func() { _ = target.Close() }()
	return s, write(ctx, o.Dir, data, o, func() {
		for _, name := range archive.RecordNames() {
			_ = target.Do(func() error { return target.RemoveAll(name) })
		}
	})
}

func unusable(dir string, cause error) error {
	return InputError{fmt.Errorf("cannot use %s: %w; give another folder with --out", dir, cause)}
}

// writeNew fills a folder beside the one asked for, and renames it.
func writeNew(ctx context.Context, data *paper.Data, o Options) error {
	parent, err := invoker.Current().CreateFolder(filepath.Dir(o.Dir))
	if err != nil {
		return unusable(o.Dir, err)
	}
	defer func() { _ = parent.Close() }()
	staging := invoker.TempPrefix + "import-" + rand.Text()
	dir := filepath.Join(filepath.Dir(o.Dir), staging)
	if err := invoker.Current().MkdirAll(dir); err != nil {
		return unusable(o.Dir, err)
	}
	if err = write(ctx, dir, data, o, func() {}); err == nil {
		err = parent.Do(func() error { return parent.Rename(staging, filepath.Base(o.Dir)) })
	}
	if err != nil {
		_ = parent.Do(func() error { return parent.RemoveAll(staging) })
	}
	return err
}

func checkTarget(dir string) (exists bool, err error) {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	info, err := os.Stat(dir)
	var entries []fs.DirEntry
	if err == nil && info.IsDir() {
		entries, err = os.ReadDir(dir)
	}
	switch {
	case err != nil:
		return false, unusable(dir, err)
	case !info.IsDir():
		return false, InputError{fmt.Errorf("%s is not a folder; give a new or empty folder with --out", dir)}
	case len(entries) > 0:
		return false, InputError{fmt.Errorf("%s is not empty; give a new or empty folder with --out", dir)}
	}
	return true, nil
}

// write fills an empty folder. It calls undo if it began and could not finish.
func write(ctx context.Context, dir string, data *paper.Data, o Options, undo func()) error {
	w, err := archive.Create(dir, data.Manifest())
	if err != nil {
		return err
	}
	if len(w.Runs()) > 0 {
		return errors.Join(fmt.Errorf("another import has filled %s meanwhile; give another folder with --out", dir), w.Close())
	}
	if err = errors.Join(fill(ctx, w, data, o), w.Close()); err == nil {
		return nil
	}
	undo()
	// The writer's own advice is for a sweep, which keeps what it has.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w; nothing was imported", o.Dir, err)
}

func fill(ctx context.Context, w *archive.Writer, data *paper.Data, o Options) error {
	for _, run := range data.Runs {
		run.Version, run.Command = o.Version, o.Command
		if err := w.AddRun(run); err != nil {
			return err
		}
	}
	for _, p := range data.Profiles {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.AddBatch(p.Batch(), archive.Captures{}); err != nil {
			return err
		}
	}
	return nil
}
