package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive/internal/plain"
	"github.com/pqlab/pqlab/internal/invoker"
)

// Create starts an archive in dir, or resumes the one there, and locks it
// until Close. Its plan grows by what m adds. A folder that holds another grid gives a *MismatchError.
//
// A resume checks every hash. A batch that lost a file no longer counts, and
// its files move to set-aside/ with any that were never committed.
//
// Under sudo the files belong to the caller, and a dir that passes through a
// symbolic link is written with the caller's rights alone.
func Create(dir string, m Manifest) (*Writer, error) {
	m.Format = FormatVersion
	if err := m.check(); err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir); err == nil {
		if err := checkIsFolder(dir); err != nil {
			return nil, err
		}
	}
	f, err := invoker.Current().CreateFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot create the archive: %w; give another folder with --out", err)
	}
	w := &Writer{folder: folder{f}}
	if err := f.Do(func() error { return w.start(m) }); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Writer) start(m Manifest) error {
	// The first look keeps the lock file out of a folder that is not ours.
	if _, err := isNew(w.folder); err != nil {
		return err
	}
	if err := w.takeLock(); err != nil {
		return err
	}
	fresh, err := isNew(w.folder)
	if err != nil {
		return err
	}
	manifest, err := encodeJSON(m)
	if err != nil {
		return err
	}
	if fresh {
		if err := w.folder.write(manifestFile, manifest); err != nil {
			return w.writeError(err)
		}
	}
	return w.resume(m, manifest)
}

// isNew tells an empty folder from an archive, and refuses anything else.
func isNew(f folder) (bool, error) {
	if empty, err := holdsOnly(f, ""); empty || err != nil {
		return empty, err
	}
	_, err := readHead(f)
	if errors.Is(err, ErrNotArchive) {
		err = fmt.Errorf("%s is not empty and is %w; give a new or empty folder with --out", f.Name(), ErrNotArchive)
	}
	return false, err
}

// holdsOnly reports whether a folder has nothing but one file, and what a
// killed Create leaves.
func holdsOnly(f folder, file string) (bool, error) {
	entries, err := f.list(".")
	for _, e := range entries {
		if name := e.Name(); name != file && name != lockFile && name != "lost+found" && !isTemp(name) {
			return false, nil
		}
	}
	return err == nil, err
}

func (w *Writer) takeLock() error {
	var size int64
	file, err := w.folder.OpenFile(lockFile, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		if file, size, err = plain.Open(w.folder.Root, lockFile, os.O_RDWR); errors.Is(err, plain.ErrNotRegular) {
			err = fmt.Errorf("%s: %w; delete it", lockFile, err)
		}
	}
	if err != nil {
		return w.writeError(err)
	}
	taken, err := tryLock(file)
	if !taken {
		_ = file.Close()
		if err != nil {
			return fmt.Errorf("cannot lock %s: %w; give a folder on a local disk with --out", w.folder.Name(), err)
		}
		return fmt.Errorf("another pqlab is writing to %s; wait for it to end, or give another folder with --out", w.folder.Name())
	}
	w.lock = file
	if size > 0 || hasOtherNames(file) {
		return nil // pqlab did not make it, so it is not pqlab's to give away
	}
	return w.folder.Own(file)
}

func (w *Writer) resume(m Manifest, manifest []byte) error {
	aside := path.Join(setAsideDir, NewRunID())
	if err := plain.CheckFolder(w.folder.Root, setAsideDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return w.writeError(fmt.Errorf("%w; remove it", err))
	}
	h, err := w.usableHead(m, manifest, aside)
	if err != nil {
		return err
	}
	plan, grows, _ := join(h.manifest, m)
	if w.grown, w.plannedBefore = nil, len(h.manifest.Profiles); grows {
		w.grown = &plan
	}
	s := takeSurvey(w.folder, h)
	if s.denied != nil {
		return fmt.Errorf("cannot read %s: %w", w.folder.Name(), s.denied)
	}
	w.profiles, w.runs, w.held = plan.profilesByID(), s.runs, map[string]bool{}
	for _, e := range s.sound {
		w.held[e.name] = true
	}
	if err := w.repair(s, aside); err != nil {
		return w.writeError(err)
	}
	return w.writeError(w.openLog(s.sound))
}

// openLog opens the one file that is changed in place. It first parts the log
// from any hard link, such as a snapshot's, which would grow along with it.
func (w *Writer) openLog(sound []entry) (err error) {
	for range 2 {
		if w.log, w.logSize, err = plain.Open(w.folder.Root, sumsFile, os.O_WRONLY); err != nil || !hasOtherNames(w.log) {
			return err
		}
		err, w.log = w.log.Close(), nil
		if err = errors.Join(err, w.folder.write(sumsFile, formatSums(sound))); err != nil {
			return err
		}
	}
	return errors.New(sumsFile + " has a hard link elsewhere; remove that link")
}

// usableHead returns the head of an archive that m may add to. It commits the
// manifest if that is all the folder holds yet.
func (w *Writer) usableHead(m Manifest, manifest []byte, aside string) (head, error) {
	f := w.folder
	h, err := readHead(f)
	if err != nil {
		return h, err
	}
	if h.manifestErr != nil {
		if h, err = w.restorePlan(h, m, aside); err != nil {
			return h, err
		}
	}
	if _, _, found := join(h.manifest, m); found != nil {
		return h, &MismatchError{f.Name(), found}
	}
	if h.sumsErr == nil {
		return h, nil
	}
	stored, err := f.read(manifestFile)
	if creating, _ := holdsOnly(f, manifestFile); !creating {
		if len(h.sums.entries) == 0 || h.sums.badCount == 0 || !bytes.Equal(stored, manifest) {
			return h, damaged(f.Name(), sumsFile, h.sumsErr)
		}
		// The manifest's line is spoilt. The grid vouches for that file, and the other lines for theirs.
		line := newEntry(manifestFile, manifest)
		h.sums.entries, h.sums.byName[manifestFile], h.sumsErr = slices.Insert(h.sums.entries, 0, line), line, nil
		return h, nil
	}
	if err == nil {
		err = f.write(sumsFile, formatSums([]entry{newEntry(manifestFile, stored)}))
	}
	if err != nil {
		return h, w.writeError(err)
	}
	return readHead(f)
}

// restorePlan writes a damaged plan again, if its hash proves that m makes the same one.
func (w *Writer) restorePlan(h head, m Manifest, aside string) (head, error) {
	f := w.folder
	if h.planFile != manifestFile {
		m, _, _ = join(h.manifest, m)
	}
	data, err := encodeJSON(m)
	if err != nil || h.sums.byName[h.planFile] != newEntry(h.planFile, data) {
		return h, damaged(f.Name(), h.planFile, h.manifestErr)
	}
	if err = w.moveAside(aside, h.planFile); err == nil || errors.Is(err, fs.ErrNotExist) {
		err = f.write(h.planFile, data)
	}
	if err != nil {
		return h, w.writeError(err)
	}
	if h, err = readHead(f); err == nil && h.manifestErr != nil {
		err = damaged(f.Name(), h.planFile, h.manifestErr)
	}
	return h, err
}

// repair leaves only sound lines in the log, and then only committed files
// in the folders of records. After a kill at any step, the next resume goes on.
func (w *Writer) repair(s survey, aside string) error {
	f := w.folder
	if !s.Intact() {
		old, err := f.read(sumsFile)
		if err == nil {
			err = f.write(path.Join(aside, sumsFile), old)
		}
		if err != nil {
			return err
		}
	}
	log := formatSums(s.sound)
	if !s.Intact() || s.Unfinished {
		if err := f.write(sumsFile, log); err != nil {
			return err
		}
	}
	files, err := listFiles(f, ".")
	if err != nil {
		return err
	}
	for _, name := range files {
		top, _, nested := strings.Cut(name, "/")
		ours := slices.Contains(recordDirs, top)
		switch {
		case w.held[name]:
		case isTemp(name) && (ours || !nested):
			err = f.Remove(name)
		case ours:
			err = w.moveAside(aside, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) moveAside(dir, name string) error {
	target := path.Join(dir, name)
	if err := w.folder.makeDir(path.Dir(target)); err != nil {
		return err
	}
	if err := w.folder.Rename(name, target); err != nil {
		return err
	}
	w.setAside = append(w.setAside, target)
	return nil
}
