package archive

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
)

// Ending says that a run came to its end, by success or by an error, and was not interrupted.
type Ending struct {
	// Profiles and Maps hold the IDs of a user's programs that the run was asked for,
	// and of which the archive then held results.
	Profiles []string `json:"profiles,omitempty"`
	Maps     []string `json:"maps,omitempty"`
}

// AddEnding commits the end of a run.
func (w *Writer) AddEnding(run string, e Ending) error { return w.addJSON(endingFiles, run, e) }

// Ended joins the endings of all the archive's runs.
func (w *Writer) Ended() (all Ending, err error) {
	log, err := w.folder.read(sumsFile)
	for _, e := range parseSums(log).of(endingFiles) {
		var one Ending
		if err := w.folder.readJSON(e, &one); err != nil {
			return all, damaged(w.folder.Name(), e.name, err)
		}
		all.Profiles, all.Maps = append(all.Profiles, one.Profiles...), append(all.Maps, one.Maps...)
	}
	return all, err
}

// StartOver moves all that the archive holds to an archive of its own under
// earlier/, whose path it returns, and leaves an empty one for m. Nothing else may
// use the Writer meanwhile. After a kill, one archive or both hold every result.
func (w *Writer) StartOver(m Manifest) (earlier string, err error) {
	m.Format = FormatVersion
	manifest, err := encodeJSON(m)
	if err != nil {
		return "", err
	}
	f := w.folder
	err = f.Do(func() error {
		log, err := f.read(sumsFile)
		if err != nil {
			return err
		}
		if earlier, err = w.copyToEarlier(log); err != nil {
			return err
		}
		for _, derived := range derivedNames {
			_ = f.Rename(derived, path.Join(earlier, derived)) // there may be none
		}
		// This is the commit. The next resume finishes whatever a kill leaves of the rest.
		if err := f.write(sumsFile, formatSums([]entry{newEntry(manifestFile, manifest)})); err != nil {
			return err
		}
		if err := f.write(manifestFile, manifest); err != nil {
			return err
		}
		for _, e := range parseSums(log).entries {
			if e.name != manifestFile {
				_ = f.Remove(e.name) // one that stays is set aside
				_ = f.Remove(path.Dir(e.name))
			}
		}
		err, w.log = w.log.Close(), nil
		return err
	})
	if err != nil {
		return "", w.writeError(err)
	}
	return filepath.Join(f.Name(), earlier), f.Do(func() error { return w.resume(m, manifest) })
}

// copyToEarlier makes a whole copy appear in one step, named after the last run.
func (w *Writer) copyToEarlier(log []byte) (string, error) {
	f, name := w.folder, NewRunID()
	if len(w.runs) > 0 {
		name = w.runs[len(w.runs)-1].ID
	}
	target, building := path.Join(earlierDir, name), path.Join(earlierDir, tempPrefix+"copy")
	if err := f.makeDir(earlierDir); err != nil {
		return "", err
	}
	if copied, _ := f.read(path.Join(target, sumsFile)); bytes.Equal(copied, log) {
		return target, nil // a kill came just after this step
	}
	if _, err := f.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		target = path.Join(earlierDir, NewRunID())
	}
	if err := f.RemoveAll(building); err != nil {
		return "", err
	}
	var dirs []string
	for _, e := range parseSums(log).entries {
		copied := path.Join(building, e.name)
		err := f.makeDir(path.Dir(copied))
		// Files never change, so a link is as good as a copy, where the file system has links.
		if err == nil && f.Link(e.name, copied) != nil {
			err = f.Replace(copied, func(w io.Writer) error { return f.copyChecked(w, e) })
		}
		if err != nil {
			return "", err
		}
		dirs = append(dirs, path.Dir(copied))
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		f.syncDir(dir)
	}
	if err := f.write(path.Join(building, sumsFile), log); err != nil {
		return "", err
	}
	defer f.syncDir(earlierDir)
	return target, f.Rename(building, target)
}
