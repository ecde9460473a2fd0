package archive

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Writer adds to an archive. It is safe for concurrent use.
type Writer struct {
	folder   folder
	lock     *os.File
	profiles map[string]Profile
	setAside []string
	// grown is a plan that is yet to be stored, after one of plannedBefore profiles.
	grown         *Manifest
	plannedBefore int

	mu      sync.Mutex
	log     *os.File
	logSize int64
	runs    []Run
	// held has the last file of each commit: true once it is made, and false while it is under way.
	held map[string]bool
	// stopped is why nothing more can be committed.
	stopped error
}

// Captures names a batch's pcapng files, uncompressed.
type Captures struct {
	// ClientFile and ServerFile hold what each side's tap saw. Empty means none.
	ClientFile, ServerFile string
}

// Attempt is one measurement of a batch.
type Attempt struct {
	// Batch is its record, and Captures its packets.
	Batch    Batch
	Captures Captures
}

// NewRunID returns an ID that sorts by time and is unique across hosts.
func NewRunID() string {
	return time.Now().UTC().Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:8])
}

// SetAside returns where Create moved damaged and uncommitted files, relative
// to the archive.
func (w *Writer) SetAside() []string { return slices.Clone(w.setAside) }

// Runs returns the archive's runs in the order they were added.
func (w *Writer) Runs() []Run {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.runs)
}

// Has reports whether a batch is committed.
func (w *Writer) Has(profile string, batch int) bool {
	return w.holds(batchKey{profile, batch}.file(recordSuffix))
}

func (w *Writer) holds(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held[name]
}

// AddRun commits a run. It comes before the batches that name it.
func (w *Writer) AddRun(r Run) error {
	if err := w.commitPlan(); err != nil {
		return err
	}
	if err := w.addJSON(runFiles, r.ID, r); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs = append(w.runs, r)
	return nil
}

func (w *Writer) addJSON(kind jsonKind, id string, value any) error {
	data, err := kind.encode(value)
	if err = errors.Join(err, checkID(kind.noun, id)); err != nil {
		return err
	}
	return w.commit(fileOf(kind.file(id), data))
}

// AddBatch commits a batch with its captures and the attempts that it
// supersedes, oldest first, or else nothing.
func (w *Writer) AddBatch(b Batch, c Captures, superseded ...Attempt) error {
	key := batchKey{b.Profile, b.Index}
	refuse := func(err error) error { return fmt.Errorf("cannot add batch %d of %s: %w", b.Index, b.Profile, err) }
	var files []newFile
	for i, attempt := range append(slices.Clip(superseded), Attempt{b, c}) {
		record, err := encodeBatch(attempt.Batch)
		if key != (batchKey{attempt.Batch.Profile, attempt.Batch.Index}) {
			err = fmt.Errorf("it cannot supersede batch %d of %s", attempt.Batch.Index, attempt.Batch.Profile)
		}
		if err = errors.Join(err, w.checkBatch(attempt.Batch)); err != nil {
			return refuse(err)
		}
		infix := ""
		if i < len(superseded) {
			infix = attemptInfix(i + 1)
		}
		for _, tap := range [][2]string{{clientCaptureSuffix, attempt.Captures.ClientFile}, {serverCaptureSuffix, attempt.Captures.ServerFile}} {
			if tap[1] == "" {
				continue
			}
			// It is opened here, because the commit may run with a user's lesser rights.
			source, err := os.Open(tap[1])
			if err != nil {
				return refuse(err)
			}
			defer func() { _ = source.Close() }() // only read from
			file, err := copyOf(key.file(infix+tap[0]), source)
			if err != nil {
				return refuse(err)
			}
			files = append(files, file)
		}
		files = append(files, fileOf(key.file(infix+recordSuffix), record))
	}
	return w.commit(files...)
}

// copyOf is fileOf for the contents of a file outside the archive, which it reads twice and never holds.
func copyOf(name string, source *os.File) (newFile, error) {
	info, err := source.Stat()
	if err != nil {
		return newFile{}, err
	}
	if err := checkSize(name, info.Size()); err != nil {
		return newFile{}, fmt.Errorf("%s: %w; lower batch, or keep fewer captures", name, err)
	}
	writeTo := func(w io.Writer) error {
		_, err := io.Copy(io.MultiWriter(newGauge(name), w), io.NewSectionReader(source, 0, info.Size()))
		return err
	}
	hash := sha256.New()
	if err := writeTo(hash); err != nil {
		return newFile{}, fmt.Errorf("%s: %w", name, err)
	}
	return newFile{entry{name, [sha256.Size]byte(hash.Sum(nil))}, writeTo}, nil
}

func (w *Writer) checkBatch(b Batch) error {
	if b.Index < 0 || b.Index >= w.profiles[b.Profile].Batches {
		return errors.New("it is not in the archive's plan")
	}
	if !w.holds(runFiles.file(b.Run)) {
		return lostRun(b.Run)
	}
	return claimRequests(map[int]bool{}, b)
}

func (w *Writer) reserve(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, taken := w.held[name]
	if !taken {
		w.held[name] = false
	}
	return !taken
}

// commit writes files and then their lines. The last names the commit, which is made only once.
func (w *Writer) commit(files ...newFile) error {
	last := files[len(files)-1].name
	if !w.reserve(last) {
		return fmt.Errorf("the archive already holds %s", last)
	}
	var entries []entry
	err := w.folder.Do(func() error {
		for _, file := range files {
			if err := w.folder.put(file); err != nil {
				return err
			}
			entries = append(entries, file.entry)
		}
		return nil
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		err = w.appendLines(formatSums(entries))
	}
	if err == nil {
		w.held[last] = true
		return nil
	}
	// Once stopped, the log may name the files; the next resume decides.
	if w.stopped == nil {
		for _, e := range entries {
			_ = w.folder.Do(func() error { return w.folder.Remove(e.name) })
		}
		delete(w.held, last)
	}
	return w.writeError(err)
}

func (w *Writer) appendLines(lines []byte) error {
	if w.stopped != nil {
		return w.stopped
	}
	if err := checkSize(sumsFile, w.logSize+int64(len(lines))); err != nil {
		return fmt.Errorf("%s: %w", sumsFile, err)
	}
	_, err := w.log.WriteAt(lines, w.logSize)
	if err == nil {
		err = w.log.Sync()
	}
	if err == nil {
		w.logSize += int64(len(lines))
	} else if w.log.Truncate(w.logSize) != nil {
		w.stopped = err
	}
	return err
}

func (w *Writer) writeError(err error) error {
	dir := w.folder.Name()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("the disk that holds %s is full (%w); the results so far are safe: free some space, and run the same command to resume", dir, err)
	case errors.As(err, new(limitError)):
		return fmt.Errorf("cannot write to %s: %w; split the grid, or change its batch", dir, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot write to %s: %w; give a folder that you own with --out", dir, err)
	}
	return fmt.Errorf("cannot write to %s: %w", dir, err)
}

// Close releases the archive. Whatever was added is already on disk.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = fs.ErrClosed
	w.folder.close()
	var err error
	if w.log != nil {
		err = w.log.Close()
	}
	if w.lock != nil {
		err = errors.Join(err, unlock(w.lock))
	}
	w.log, w.lock = nil, nil
	return err
}
