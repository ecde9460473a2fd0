package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/pqlab/pqlab/archive/internal/plain"
)

// Archive is a view of what was committed when it was opened. It is safe for
// concurrent use, holds no descriptor, and may be read while a sweep writes.
type Archive struct {
	// Dir is the folder, as it was given to Open.
	Dir string
	// Manifest is the plan, of which any part may be unmeasured.
	Manifest Manifest
	// Runs are in the order they were added.
	Runs []Run

	sums    sums
	batches map[string][]int // each profile's committed batches, ascending
}

// Open reads an archive's manifest and runs, and checks their hashes.
func Open(dir string) (*Archive, error) {
	f, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	h, err := readHead(f)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(h.sumsErr, h.sums.fault()); err != nil {
		return nil, damaged(dir, sumsFile, err)
	}
	if h.manifestErr != nil {
		return nil, damaged(dir, h.planFile, h.manifestErr)
	}
	a := &Archive{Dir: dir, Manifest: h.manifest, sums: h.sums, batches: map[string][]int{}}
	for _, e := range h.sums.entries {
		if key, suffix, _ := parseBatchFile(e.name); suffix == recordSuffix {
			a.batches[key.profile] = append(a.batches[key.profile], key.index)
		} else if runFiles.has(e.name) {
			run, err := readRun(f, e)
			if err != nil {
				return nil, damaged(dir, e.name, err)
			}
			a.Runs = append(a.Runs, run)
		}
	}
	for _, indexes := range a.batches {
		slices.Sort(indexes)
	}
	return a, nil
}

// Batches returns a profile's batches in order, with their requests. A record
// that fails its hash is an error. Captures are left to Verify.
func (a *Archive) Batches(profile string) ([]Batch, error) {
	indexes := a.batches[profile]
	if len(indexes) == 0 && !slices.ContainsFunc(a.Manifest.Profiles, func(p Profile) bool { return p.ID == profile }) {
		return nil, fmt.Errorf("%s has no profile %q", a.Dir, profile)
	}
	f, err := openFolder(a.Dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	var batches []Batch
	held := map[int]bool{}
	for _, index := range indexes {
		name := batchKey{profile, index}.file(recordSuffix)
		b, err := readRecord(f, a.sums, a.sums.byName[name])
		if err == nil {
			err = claimRequests(held, b)
		}
		if err != nil {
			return nil, damaged(a.Dir, name, err)
		}
		batches = append(batches, b)
	}
	return batches, nil
}

// Superseded returns the earlier attempts at a batch, oldest first. They count in no statistic.
func (a *Archive) Superseded(b Batch) ([]Batch, error) {
	f, err := openFolder(a.Dir)
	if err != nil {
		return nil, err
	}
	defer f.close()
	var attempts []Batch
	for {
		e, ok := a.sums.byName[batchKey{b.Profile, b.Index}.file(attemptInfix(len(attempts)+1)+recordSuffix)]
		if !ok {
			return attempts, nil
		}
		attempt, err := readBatch(f, e)
		if err != nil {
			return nil, damaged(a.Dir, e.name, err)
		}
		attempts = append(attempts, attempt)
	}
}

// CheckCaptures returns an error if a capture of a batch that counts is
// missing, compressed or fails its hash.
func (a *Archive) CheckCaptures(b Batch) error {
	f, err := openFolder(a.Dir)
	if err != nil {
		return err
	}
	defer f.close()
	for _, suffix := range []string{clientCaptureSuffix, serverCaptureSuffix} {
		if e, ok := a.sums.byName[batchKey{b.Profile, b.Index}.file(suffix)]; ok {
			if err := f.copyChecked(io.Discard, e); err != nil {
				return damaged(a.Dir, e.name, err)
			}
		}
	}
	return nil
}

// CapturePaths returns where a batch's captures are. A path is empty where the
// batch kept none, or where it no longer leads to a file inside the archive.
func (a *Archive) CapturePaths(b Batch) (client, server string) {
	f, err := openFolder(a.Dir)
	if err != nil {
		return "", ""
	}
	defer f.close()
	locate := func(suffix string) string {
		name := batchKey{b.Profile, b.Index}.file(suffix)
		if _, err := plain.Stat(f.Root, name); err != nil || !a.sums.has(name) {
			return ""
		}
		return filepath.Join(a.Dir, filepath.FromSlash(name))
	}
	return locate(clientCaptureSuffix), locate(serverCaptureSuffix)
}

func readRun(f folder, e entry) (run Run, err error) {
	switch err := f.readJSON(e, &run); {
	case err != nil:
		return run, err
	case runFiles.file(run.ID) != e.name:
		return run, fmt.Errorf("it describes run %q", run.ID)
	}
	return run, checkID("run", run.ID)
}

func readBatch(f folder, e entry) (Batch, error) {
	data, err := f.readChecked(e)
	if err != nil {
		return Batch{}, err
	}
	b, err := decodeBatch(data)
	if key, _, _ := parseBatchFile(e.name); err == nil && key != (batchKey{b.Profile, b.Index}) {
		err = fmt.Errorf("it describes batch %d of profile %q", b.Index, b.Profile)
	}
	return b, err
}

// readRecord reads a batch that counts, which needs its run's provenance.
func readRecord(f folder, log sums, e entry) (Batch, error) {
	b, err := readBatch(f, e)
	if err == nil && !log.has(runFiles.file(b.Run)) {
		err = lostRun(b.Run)
	}
	return b, err
}

func lostRun(id string) error {
	return fmt.Errorf("the archive has no record of its run, %q", id)
}

// claimRequests adds a batch's requests to those held, unless any is there already.
func claimRequests(held map[int]bool, b Batch) error {
	var twice, added []int
	for _, r := range b.Requests {
		if held[r.Index] {
			twice = append(twice, r.Index)
		} else {
			held[r.Index] = true
			added = append(added, r.Index)
		}
	}
	if twice == nil {
		return nil
	}
	for _, index := range added {
		delete(held, index)
	}
	return fmt.Errorf("these requests are held twice: %s", firstNumbers(twice, len(twice)))
}

// mostNumbers bounds a list in a message.
const mostNumbers = 20

// firstNumbers lists the first of so many numbers, and counts the rest.
func firstNumbers(numbers []int, count int) string {
	if count <= mostNumbers {
		return fmt.Sprint(numbers)
	}
	return fmt.Sprintf("%v and %d more", numbers[:mostNumbers], count-mostNumbers)
}

// isNoDamage reports whether a file could not be read for a reason that says
// nothing of its contents: a lack of permission, of descriptors or of memory.
func isNoDamage(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

func damaged(dir, name string, cause error) error {
	if isNoDamage(cause) {
		return fmt.Errorf("cannot read %s: %w", dir, cause)
	}
	if errors.Is(cause, fs.ErrNotExist) {
		cause = errors.New("the file is missing")
	}
	return fmt.Errorf("%s is damaged: %s: %w; `pqlab archive verify %s` lists every fault and the remedy", dir, name, cause, dir)
}
