package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ErrCannotMerge is wrapped by errors about sound archives that do not fit together.
var ErrCannotMerge = errors.New("cannot merge")

// mostShards bounds the list of missing shards, whatever a run claims.
const mostShards = 1 << 20

// Merged says what a merge did, and what its archive still lacks.
type Merged struct {
	// Verdict is the state of the merged archive.
	Verdict
	// Added counts the batches copied, and Present those that the archive already held.
	Added, Present int
	// Overlaps lists the sources that hold identical batches, which were taken once.
	Overlaps []Overlap
	// MissingShards, as "I/N", have no run in an archive that is incomplete.
	MissingShards []string
	// Incomplete holds the IDs of the profiles that lack requests.
	Incomplete []string
	// SetAside names where damaged and unfinished files of the archive were moved, as Writer.SetAside does.
	SetAside []string
}

// Overlap is a pair of sources that hold some of the same batches.
type Overlap struct {
	// First and Second name the archives, each with its shards.
	First, Second string
	// Batches counts those that both hold.
	Batches int
}

// Merge copies the runs and batches of archives of one grid into dir, a new
// archive or one of the same grid. It only reads the sources, and adds nothing
// unless all are intact and no batch was measured twice. After an
// interruption, the same call goes on.
func Merge(ctx context.Context, dir string, sources ...string) (merged Merged, err error) {
	parts, err := openParts(ctx, dir, sources)
	if err != nil {
		return merged, err
	}
	if merged.Overlaps, err = findOverlaps(parts); err != nil {
		return merged, err
	}
	largest := largestOf(parts)
	w, err := Create(dir, largest.Manifest)
	if mismatch, ok := errors.AsType[*MismatchError](err); ok {
		return merged, differentGrids(dir, largest.Dir, mismatch.differences)
	} else if err != nil {
		return merged, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	merged.SetAside = w.SetAside()
	// The target is read under the lock, and after Create has repaired it.
	target, err := openPart(dir)
	if err == nil {
		_, err = findOverlaps(append([]*part{target}, parts...))
	}
	if err == nil {
		err = largest.fits(dir, w.profiles)
	}
	if err == nil {
		err = w.commitPlan()
	}
	if err != nil {
		return merged, err
	}
	present := map[batchKey]bool{}
	for _, p := range parts {
		added, err := p.copyTo(ctx, w)
		if merged.Added += added; err != nil {
			return merged, err
		}
		for key := range p.files {
			if target.files[key] != nil {
				present[key] = true
			}
		}
	}
	merged.Present = len(present)
	h, err := readHead(w.folder)
	if err != nil {
		return merged, err
	}
	s := takeSurvey(w.folder, h)
	if merged.Verdict, merged.Incomplete = s.Verdict, s.incomplete; len(s.incomplete) > 0 {
		merged.MissingShards = missingShards(s.runs)
	}
	return merged, s.fault(dir)
}

// part is one archive of a merge.
type part struct {
	*Archive
	// order lists its batches as committed, and files each one's files, with the record that counts last.
	order []batchKey
	files map[batchKey][]entry
}

func openPart(dir string) (*part, error) {
	a, err := Open(dir)
	if err != nil {
		return nil, err
	}
	p := &part{Archive: a, files: map[batchKey][]entry{}}
	var records []entry
	for _, e := range a.sums.entries {
		switch key, suffix, inBatch := parseBatchFile(e.name); {
		case suffix == recordSuffix:
			p.order, records = append(p.order, key), append(records, e)
		case inBatch && a.sums.has(key.file(recordSuffix)):
			p.files[key] = append(p.files[key], e)
		}
	}
	for i, key := range p.order {
		slices.SortFunc(p.files[key], func(a, b entry) int { return strings.Compare(a.name, b.name) })
		p.files[key] = append(p.files[key], records[i])
	}
	return p, nil
}

// openParts returns the sources if they are intact, of one grid, and apart from dir.
func openParts(ctx context.Context, dir string, sources []string) (parts []*part, err error) {
	if len(sources) == 0 {
		return nil, fmt.Errorf("%w: no archive was named", ErrCannotMerge)
	}
	for _, source := range sources {
		p, err := openPart(source)
		if err != nil {
			return nil, err
		}
		if Within(dir, source) {
			return nil, fmt.Errorf("%w into %s: that would change the source %s; leave it out of the sources, or give another folder with --out", ErrCannotMerge, dir, source)
		}
		parts = append(parts, p)
	}
	largest := largestOf(parts)
	for _, p := range parts {
		if _, grows, found := join(largest.Manifest, p.Manifest); found != nil || grows {
			return nil, differentGrids(largest.Dir, p.Dir, differences(largest.Manifest, p.Manifest))
		}
		if err := p.fits(largest.Dir, largest.Manifest.profilesByID()); err != nil {
			return nil, err
		}
	}
	for _, source := range sources {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		verdict, err := Verify(source)
		if err = errors.Join(err, verdict.fault(source)); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// largestOf returns the part that has grown furthest.
func largestOf(parts []*part) *part {
	size := func(p *part) (batches int) {
		for _, profile := range p.Manifest.Profiles {
			batches += profile.Batches
		}
		return batches
	}
	return slices.MaxFunc(parts, func(a, b *part) int { return size(a) - size(b) })
}

// fits returns an error unless the part's batches are also those of another archive's plan.
func (p *part) fits(other string, plan map[string]Profile) error {
	for _, own := range p.Manifest.Profiles {
		if theirs := plan[own.ID]; !own.grewInto(theirs) {
			stages := func(p Profile) string {
				var counts []string
				for _, stage := range p.Stages() {
					counts = append(counts, strconv.Itoa(stage.Requests))
				}
				return strings.Join(counts, " and then ")
			}
			return differentGrids(other, p.Dir, []difference{{"requests", stages(theirs), stages(own)}})
		}
	}
	return nil
}

func differentGrids(first, second string, found []difference) error {
	var lines strings.Builder
	for _, d := range found {
		fmt.Fprintf(&lines, "  %s: %s in %s, %s in %s\n", d.key, d.archived, first, d.requested, second)
	}
	return fmt.Errorf("%w the results of different grids:\n%s`pqlab report %s %s` compares them without merging", ErrCannotMerge, &lines, first, second)
}

// label names an archive with its shards.
func (p *part) label() string {
	var shards []string
	for _, run := range p.Runs {
		if run.Shard != "" && !slices.Contains(shards, run.Shard) {
			shards = append(shards, run.Shard)
		}
	}
	switch len(shards) {
	case 0:
		return p.Dir
	case 1:
		return fmt.Sprintf("%s (shard %s)", p.Dir, shards[0])
	}
	return fmt.Sprintf("%s (shards %s)", p.Dir, strings.Join(shards, ", "))
}

// findOverlaps counts the identical batches of each pair of archives. Two
// measurements of one batch are an error, since choosing one could bias the result.
func findOverlaps(parts []*part) (identical []Overlap, err error) {
	var twice []string
	holder, runHolder := map[batchKey]int{}, map[string]*part{}
	for i, p := range parts {
		for _, run := range p.Runs {
			name := runFiles.file(run.ID)
			if first := runHolder[name]; first != nil && first.sums.byName[name] != p.sums.byName[name] {
				return nil, fmt.Errorf("%w: %s and %s hold different runs with the ID %q; leave one out", ErrCannotMerge, first.label(), p.label(), run.ID)
			}
			runHolder[name] = p
		}
		same, different := map[int]int{}, map[int][]batchKey{}
		for _, key := range p.order {
			switch first, held := holder[key]; {
			case !held:
				holder[key] = i
			case slices.Equal(parts[first].files[key], p.files[key]):
				same[first]++
			default:
				different[first] = append(different[first], key)
			}
		}
		for _, first := range slices.Sorted(maps.Keys(same)) {
			identical = append(identical, Overlap{parts[first].label(), p.label(), same[first]})
		}
		for _, first := range slices.Sorted(maps.Keys(different)) {
			keys := different[first]
			line := fmt.Sprintf("  %s and %s: batch %d of %s", parts[first].label(), p.label(), keys[0].index, keys[0].profile)
			if len(keys) > 1 {
				line += fmt.Sprintf(", and %d more", len(keys)-1)
			}
			twice = append(twice, line)
		}
	}
	if twice != nil {
		return nil, fmt.Errorf("%w: some batches were measured twice:\n%s\nnothing was added; leave out one archive of each pair, or compare them with `pqlab report`",
			ErrCannotMerge, strings.Join(twice, "\n"))
	}
	return identical, nil
}

// copyTo commits what w lacks byte for byte, so that hashes and unknown keys survive.
func (p *part) copyTo(ctx context.Context, w *Writer) (added int, err error) {
	f, err := openFolder(p.Dir)
	if err != nil {
		return 0, err
	}
	defer f.close()
	// Endings come before the batches, which would otherwise pass for an interrupted run's.
	if err := p.copyKinds(f, w, runFiles, endingFiles); err != nil {
		return 0, err
	}
	for _, key := range p.order {
		if err := ctx.Err(); err != nil {
			return added, err
		}
		if w.Has(key.profile, key.index) {
			continue
		}
		if err := w.commit(p.copies(f, p.files[key]...)...); err != nil {
			return added, err
		}
		added++
	}
	return added, p.copyKinds(f, w, mapFiles)
}

// copyKinds adds the files that w lacks, so of two maps of one profile the first stays.
func (p *part) copyKinds(f folder, w *Writer, kinds ...jsonKind) error {
	for _, kind := range kinds {
		for _, e := range p.sums.of(kind) {
			if w.holds(e.name) {
				continue
			}
			if err := w.commit(p.copies(f, e)...); err != nil {
				return err
			}
		}
	}
	return nil
}

// copies returns files that stream from the part. Each checks the very bytes that it gives.
func (p *part) copies(f folder, entries ...entry) (files []newFile) {
	for _, e := range entries {
		files = append(files, newFile{e, func(w io.Writer) error {
			if err := f.copyChecked(w, e); err != nil {
				return fmt.Errorf("copy %s from %s: %w", e.name, p.Dir, err)
			}
			return nil
		}})
	}
	return files
}

// missingShards lists the shards that no run covers, for each way in which the plan was split.
func missingShards(runs []Run) (missing []string) {
	seen, splits := map[string]bool{}, map[int]bool{}
	for _, run := range runs {
		var index, count int
		if _, err := fmt.Sscanf(run.Shard, "%d/%d", &index, &count); err == nil && count <= mostShards {
			seen[run.Shard], splits[count] = true, true
		}
	}
	for _, count := range slices.Sorted(maps.Keys(splits)) {
		for index := range count {
			if shard := fmt.Sprintf("%d/%d", index+1, count); !seen[shard] {
				missing = append(missing, shard)
			}
		}
	}
	return missing
}
