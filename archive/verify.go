package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Verdict is the state of an archive.
type Verdict struct {
	// Files counts the files that SHA256SUMS lists.
	Files int
	// Damaged files fail their hash, cannot be read, pass a limit, or repeat a request.
	Damaged []Fault
	// Missing files are in SHA256SUMS, and not in the folder.
	Missing []string
	// Extra files are not in SHA256SUMS, so nothing reads them.
	Extra []string
	// Unfinished says that SHA256SUMS ends in an interrupted commit, which counts for nothing.
	Unfinished bool

	// These set what the sound batches hold against the plan. All four are 0
	// where the manifest or SHA256SUMS cannot be used.
	Requests, PlannedRequests         int
	CompleteProfiles, PlannedProfiles int
	// Gaps covers the incomplete profiles that a run gave a reason for.
	Gaps []Gap
}

// Fault says what is wrong with a file.
type Fault struct {
	// File names it, and Problem is a clause such as "it is not a regular file".
	File, Problem string
}

// Intact reports whether everything that was committed is there, unchanged.
func (v Verdict) Intact() bool { return len(v.Damaged) == 0 && len(v.Missing) == 0 }

// fault returns the first fault as an error, or nil if the archive is intact.
func (v Verdict) fault(dir string) error {
	switch {
	case len(v.Damaged) > 0:
		return damaged(dir, v.Damaged[0].File, errors.New(v.Damaged[0].Problem))
	case len(v.Missing) > 0:
		return damaged(dir, v.Missing[0], fs.ErrNotExist)
	}
	return nil
}

// Verify checks every file of an archive. Faults go into the Verdict; the
// error is for a folder that cannot be examined at all.
func Verify(dir string) (Verdict, error) {
	f, err := openFolder(dir)
	if err != nil {
		return Verdict{}, err
	}
	defer f.close()
	h, err := readHead(f)
	if err != nil {
		return Verdict{}, err
	}
	s := takeSurvey(f, h)
	if h.sumsErr != nil && len(h.sums.entries) == 0 {
		return s.Verdict, nil // without the log, every file would be extra
	}
	files, err := listFiles(f, ".")
	s.Extra = slices.DeleteFunc(files, h.sums.has)
	return s.Verdict, err
}

// survey is a verdict, and what a resumed sweep may keep.
type survey struct {
	Verdict
	runs    []Run
	batches map[batchKey]bool
	// incomplete holds the IDs of the profiles that lack requests.
	incomplete []string
	// sound holds the lines of SHA256SUMS that still stand, in order.
	sound []entry
	// denied is the first failure to read a file that is no damage to it.
	denied error
}

func takeSurvey(f folder, h head) survey {
	s := survey{batches: map[batchKey]bool{}}
	s.Files, s.Unfinished = len(h.sums.entries), h.sums.torn
	s.note(sumsFile, h.sumsErr)
	s.note(sumsFile, h.sums.fault())
	s.note(h.planFile, h.manifestErr)

	passed := map[string]bool{manifestFile: true, h.planFile: true}
	lostFile := map[batchKey]bool{}
	for _, e := range h.sums.entries {
		key, suffix, inBatch := parseBatchFile(e.name)
		switch {
		case e.name == manifestFile || e.name == h.planFile || suffix == recordSuffix || mapFiles.has(e.name):
		case runFiles.has(e.name):
			run, err := readRun(f, e)
			if passed[e.name] = s.note(e.name, err); passed[e.name] {
				s.runs = append(s.runs, run)
			}
		default:
			var err error
			if strings.HasSuffix(suffix, recordSuffix) {
				_, err = readBatch(f, e) // a superseded attempt
			} else {
				err = f.copyChecked(io.Discard, e)
			}
			if passed[e.name] = s.note(e.name, err); inBatch && !passed[e.name] {
				lostFile[key] = true
			}
		}
	}
	requests := s.checkRecords(f, h, passed, lostFile)
	for _, e := range h.sums.of(mapFiles) {
		m, err := readMap(f, h.sums, e)
		passed[e.name] = s.note(e.name, err) && passed[runFiles.file(m.Run)]
	}

	for _, e := range h.sums.entries {
		key, _, inBatch := parseBatchFile(e.name)
		if inBatch && s.batches[key] || !inBatch && passed[e.name] {
			s.sound = append(s.sound, e)
		}
		if inBatch && !h.sums.has(key.file(recordSuffix)) {
			s.Unfinished = true
		}
	}
	if h.manifestErr == nil && h.sumsErr == nil {
		s.count(h.manifest, requests)
	}
	return s
}

// checkRecords finds the sound batches, and returns each profile's request indexes.
func (s *survey) checkRecords(f folder, h head, passed map[string]bool, lostFile map[batchKey]bool) map[string]map[int]bool {
	planned := h.manifest.profilesByID()
	requests := map[string]map[int]bool{}
	for _, e := range h.sums.entries {
		key, suffix, _ := parseBatchFile(e.name)
		if suffix != recordSuffix {
			continue
		}
		b, err := readRecord(f, h.sums, e)
		if err == nil {
			err = unlistedCapture(f, h.sums, b)
		}
		if _, ok := planned[key.profile]; err == nil && !ok && h.manifestErr == nil {
			err = errors.New("its profile is not in " + manifestFile)
		}
		// A batch stands or falls with its captures, its superseded attempts and its run's provenance.
		if !s.note(e.name, err) || lostFile[key] || !passed[runFiles.file(b.Run)] {
			continue
		}
		if requests[key.profile] == nil {
			requests[key.profile] = map[int]bool{}
		}
		s.batches[key] = s.note(e.name, claimRequests(requests[key.profile], b))
	}
	return requests
}

// unlistedCapture finds a capture that the record counts on, and whose line is lost.
func unlistedCapture(f folder, log sums, b Batch) error {
	if !slices.ContainsFunc(b.Requests, func(r Request) bool { return r.Captured }) {
		return nil
	}
	for _, suffix := range []string{clientCaptureSuffix, serverCaptureSuffix} {
		name := batchKey{b.Profile, b.Index}.file(suffix)
		if log.has(name) {
			continue
		}
		if _, err := f.Lstat(name); err == nil {
			return fmt.Errorf("%s has no line for its capture, %s", sumsFile, name)
		}
	}
	return nil
}

func (s *survey) count(m Manifest, requests map[string]map[int]bool) {
	for _, p := range m.Profiles {
		held := len(requests[p.ID])
		s.Requests += held
		s.PlannedRequests += p.Requests
		if held < p.Requests {
			s.incomplete = append(s.incomplete, p.ID)
		}
	}
	s.PlannedProfiles = len(m.Profiles)
	s.CompleteProfiles = s.PlannedProfiles - len(s.incomplete)
	s.Gaps = explain(s.runs, s.incomplete)
}

// note records a file's fault, and reports whether there was none.
func (s *survey) note(name string, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, fs.ErrNotExist):
		s.Missing = append(s.Missing, name)
	default:
		s.Damaged = append(s.Damaged, Fault{name, err.Error()})
		if s.denied == nil && isNoDamage(err) {
			s.denied = err
		}
	}
	return false
}

// listFiles names every file in and below dir that ought to have a hash. It
// follows no link, and takes a folder with a file's name for that file.
func listFiles(f folder, dir string) (names []string, err error) {
	entries, err := f.list(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		switch name := path.Join(dir, entries[i].Name()); {
		case slices.Contains(outsideSums, name) || name == "lost+found":
		case entries[i].IsDir() && !isHashedName(name):
			var below []string
			below, err = listFiles(f, name)
			names = append(names, below...)
		default:
			names = append(names, name)
		}
	}
	return names, err
}

// Gaps groups incomplete profiles by the reason that the latest run to name
// each one gave. Profiles that no run names are left out.
func (a *Archive) Gaps(incomplete []string) []Gap { return explain(a.Runs, incomplete) }

func explain(runs []Run, incomplete []string) []Gap {
	latest := map[string]Gap{}
	for _, run := range runs {
		for _, gap := range run.Gaps {
			for _, id := range gap.Profiles {
				latest[id] = gap
			}
		}
	}
	var gaps []Gap
	for _, id := range incomplete {
		cause, named := latest[id]
		if !named {
			continue
		}
		i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Reason == cause.Reason && g.Remedy == cause.Remedy })
		if i < 0 {
			i, gaps = len(gaps), append(gaps, Gap{Reason: cause.Reason, Remedy: cause.Remedy})
		}
		gaps[i].Profiles = append(gaps[i].Profiles, id)
	}
	return gaps
}
