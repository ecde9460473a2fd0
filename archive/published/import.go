// Package published imports the measurements that V. Dubetskyy and M.-D. Cano
// published with their study of post-quantum TLS. docs/import.md describes it.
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
	// Dir must not exist yet, or be empty.
	Dir string
	// Version and Command go into the provenance.
	Version string
	Command []string
}

// Summary accounts for the files of an import.
type Summary struct {
	Profiles, Requests int
	// Imported counts records by kind, and Skipped counts files by reason.
	Imported, Skipped map[string]int
	// Checked counts the imported records that the authors' SHA256SUMS vouches for.
	Checked int
	// Damaged files are left out. Doubtful ones contradict their path, and are imported.
	Damaged, Doubtful []archive.Fault
	// Credit must accompany the data.
	Credit string
}

// InputError is a refusal of the sources or the folder, before anything was written.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

// Import writes every sound record into a new archive. After an error there is
// no archive, and the Summary still names the damaged and skipped files.
func Import(ctx context.Context, o Options) (Summary, error) {
	o.Dir = filepath.Clean(o.Dir)
	exists, err := checkTarget(o.Dir)
	if err != nil {
		return Summary{}, InputError{err}
	}
	data, err := paper.Read(ctx, o.Sources)
	if err != nil {
		return Summary{}, InputError{err}
	}
	s := Summary{
		Profiles: len(data.Profiles), Imported: data.Imported, Skipped: data.Skipped,
		Checked: data.Checked, Damaged: data.Damaged, Doubtful: data.Doubtful,
	}
	if s.Profiles == 0 {
		return s, InputError{fmt.Errorf("%s holds no record to import; name a sound, unpacked copy of "+
			"github.com/trustlabupct/pqc-tls-openssl-benchmarks, or a part of its data/raw", strings.Join(o.Sources, ", "))}
	}
	s.Credit = data.Runs[0].Credit
	for _, p := range data.Profiles {
		s.Requests += p.Requests
	}
	if exists {
		// A mount point or a working directory cannot be replaced by a rename.
		return s, write(ctx, o.Dir, data, o)
	}
	staging := filepath.Join(filepath.Dir(o.Dir), ".tmp-import-"+rand.Text())
	if err := invoker.Current().MkdirAll(staging); err != nil {
		return s, InputError{fmt.Errorf("cannot create %s: %w; give another folder with --out", o.Dir, err)}
	}
	if err = write(ctx, staging, data, o); err == nil {
		err = os.Rename(staging, o.Dir)
	}
	if err != nil {
		_ = os.RemoveAll(staging)
	}
	return s, err
}

func checkTarget(dir string) (exists bool, err error) {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	var entries []fs.DirEntry
	if err == nil && info.IsDir() {
		entries, err = os.ReadDir(dir)
	}
	switch {
	case err != nil:
		return false, fmt.Errorf("cannot use %s: %w; give another folder with --out", dir, err)
	case !info.IsDir():
		return false, fmt.Errorf("%s is a file or a link; give a new or empty folder with --out", dir)
	case len(entries) > 0:
		return false, fmt.Errorf("%s is not empty; give a new or empty folder with --out", dir)
	}
	return true, nil
}

// write fills an empty folder, or leaves it empty.
func write(ctx context.Context, dir string, data *paper.Data, o Options) error {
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
	for _, name := range []string{"SHA256SUMS", "archive.json", "profiles", "runs", ".lock"} {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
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
