package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/pqlab/pqlab/internal/invoker"
)

// Create starts an archive in dir, or resumes the one there, and locks it
// until Close. A folder that holds another grid gives a *MismatchError.
//
// A resume checks every hash. A batch that lost a file no longer counts, and
// its files move to set-aside/ with any that were never committed.
func Create(dir string, m Manifest) (*Writer, error) {
	m.Format = FormatVersion
	if err := m.check(); err != nil {
		return nil, err
	}
	owner := invoker.Current()
	if _, err := os.Stat(dir); err != nil {
		if err := owner.MkdirAll(dir); err != nil {
			return nil, fmt.Errorf("cannot create the archive: %w; give another folder with --out", err)
		}
	}
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	f.owner = owner
	w := &Writer{folder: f, busy: map[string]bool{}, maps: map[string]bool{}}
	if err := w.start(m); err != nil {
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
	entries, err := fs.ReadDir(f.FS(), ".")
	for _, e := range entries {
		if name := e.Name(); name != file && name != lockFile && name != "lost+found" && !isTemp(name) {
			return false, nil
		}
	}
	return err == nil, err
}

func (w *Writer) takeLock() error {
	file, err := w.folder.OpenFile(lockFile, os.O_RDWR|os.O_CREATE, 0o644)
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
	return w.folder.own(lockFile)
}

func (w *Writer) resume(m Manifest, manifest []byte) error {
	h, err := w.usableHead(m, manifest)
	if err != nil {
		return err
	}
	s := takeSurvey(w.folder, h)
	if s.denied != nil {
		return fmt.Errorf("cannot read %s: %w", w.folder.Name(), s.denied)
	}
	w.profiles, w.runs, w.done = h.manifest.profilesByID(), s.runs, s.batches
	for _, e := range s.sound {
		if isMapFile(e.name) {
			w.maps[e.name] = true
		}
	}
	if err := w.repair(h, s, manifest); err != nil {
		return w.writeError(err)
	}
	w.log, err = w.folder.OpenFile(sumsFile, os.O_WRONLY, 0)
	if err == nil {
		w.logSize, err = w.folder.size(sumsFile)
	}
	return w.writeError(err)
}

// usableHead returns the head of an archive that m may add to. It commits the
// manifest if that is all the folder holds yet.
func (w *Writer) usableHead(m Manifest, manifest []byte) (head, error) {
	f := w.folder
	h, err := readHead(f)
	if err != nil {
		return h, err
	}
	if h.sums.byName[manifestFile] == newEntry(manifestFile, manifest) {
		h.manifest = m // the hash proves it, even if the file is damaged
		return h, nil
	}
	if h.manifestErr != nil {
		return h, damaged(f.Name(), manifestFile, h.manifestErr)
	}
	if found := differences(h.manifest, m); found != nil {
		return h, &MismatchError{Dir: f.Name(), Differences: found}
	}
	if h.sumsErr == nil {
		return h, nil
	}
	if creating, _ := holdsOnly(f, manifestFile); !creating {
		return h, damaged(f.Name(), sumsFile, h.sumsErr)
	}
	stored, err := f.read(manifestFile)
	if err == nil {
		err = f.write(sumsFile, formatSums([]entry{newEntry(manifestFile, stored)}))
	}
	if err != nil {
		return h, w.writeError(err)
	}
	return readHead(f)
}

// repair leaves only sound lines in the log, and then only committed files
// under runs/, profiles/ and maps/. After a kill at any step, the next resume goes on.
func (w *Writer) repair(h head, s survey, manifest []byte) error {
	f := w.folder
	aside := path.Join(setAsideDir, NewRunID())
	if !s.Intact() {
		old, err := f.read(sumsFile)
		if err == nil {
			err = f.write(path.Join(aside, sumsFile), old)
		}
		if err != nil {
			return err
		}
	}
	if h.manifestErr != nil {
		if err := w.moveAside(aside, manifestFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := f.write(manifestFile, manifest); err != nil {
			return err
		}
	}
	log := formatSums(s.sound)
	if !s.Intact() || s.Unfinished {
		if err := f.write(sumsFile, log); err != nil {
			return err
		}
	}
	files, err := listFiles(f)
	if err != nil {
		return err
	}
	committed := parseSums(log)
	for _, name := range files {
		switch top, _, _ := strings.Cut(name, "/"); {
		case committed.has(name):
		case isTemp(name):
			err = f.Remove(name)
		case top == runsDir || top == profilesDir || top == mapsDir:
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
