package pcapview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

// Scan feeds the matching connections of capture files to a view.
type Scan struct {
	View    View
	Filter  Filter
	KeyLogs []KeyLog
	// Brief leaves out certificate chains, and Ladders keeps the packets.
	Brief, Ladders bool
	// SomeLadders, if set, keeps them for the streams that it chooses.
	SomeLadders func(stream int) bool
	Stdin       io.Reader
	Stderr      io.Writer

	outcome          Outcome
	keyLines         int
	unopened, opened int
	writeErr         error
	keyLogsChecked   bool
	overlapped       bool
}

// Run reads each path, "-" being standard input, in order of time. Files that follow
// one another are read as one capture. A file that cannot be read is
// listed in the outcome and does not stop the others. After an interruption the
// view still gets all that was read. The error is the view's or the context's.
func (s *Scan) Run(ctx context.Context, paths []string) (*Outcome, error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	for inputs := s.list(reading, paths); len(inputs) > 0 && reading.Err() == nil; {
		inputs = s.readSeries(reading, stop, inputs)
	}
	if len(s.outcome.Files) > 0 && s.writeErr == nil {
		s.warnOfResults()
		s.writeErr = s.View.Close(&s.outcome)
	}
	// Warnings come last, where a long output does not scroll them away.
	for _, warning := range s.outcome.Warnings {
		fmt.Fprintln(s.Stderr, "pqlab: warning:", warning)
	}
	if s.writeErr != nil {
		return &s.outcome, fmt.Errorf("cannot write the results: %w", s.writeErr)
	}
	return &s.outcome, ctx.Err()
}

// readSeries reads the first input and those that carry on from it, and returns the others.
func (s *Scan) readSeries(ctx context.Context, stop func(), inputs []*input) []*input {
	var files []FileTotals
	// The view works beside the analyser, and takes connections in batches to save wake-ups.
	const batchSize = 64
	var batch []Entry
	var viewing sync.WaitGroup
	batches := make(chan []Entry, 2)
	analyzer := s.newAnalyzer(func(c *capture.Connection) {
		if batch = append(batch, Entry{files[c.File].File, c}); len(batch) == batchSize {
			batches <- batch
			batch = nil
		}
	})
	viewing.Go(func() {
		for batch := range batches {
			for _, entry := range batch {
				if s.show(entry); s.writeErr != nil {
					stop()
				}
			}
		}
	})
	for next := 0; next >= 0 && ctx.Err() == nil; {
		in := inputs[next]
		inputs, files = slices.Delete(inputs, next, next+1), append(files, FileTotals{File: in.name})
		err := in.with(func(file io.Reader) error { return analyzer.ReadPart(ctx, file) })
		if files[len(files)-1].Complete = err == nil; err != nil && !s.readInPart(ctx, in.name, err, analyzer.Parts(), len(files)) {
			files = files[:len(files)-1]
			break
		}
		if len(inputs) > 0 {
			next = successor(analyzer, in, inputs)
			s.noteOverlap(analyzer, in, inputs, next)
			if next >= 0 && inputs[next].stem == in.stem && inputs[next].serial > in.serial+1 {
				s.warn("a file seems to be missing between %s and %s, so a connection that it held part of is cut short or counts twice; give every file", in.name, inputs[next].name)
			}
		} else {
			next = -1
		}
	}
	totals := analyzer.Finish()
	batches <- batch
	close(batches)
	viewing.Wait()
	for i, part := range analyzer.Parts()[:len(files)] {
		files[i].Totals = part
	}
	if len(files) > 0 {
		s.outcome.Files = append(s.outcome.Files, files...)
		s.outcome.Totals.Add(totals)
		s.warnOfFaults(files, totals)
	}
	return inputs
}

// readInPart reports the error of a series' nth file, and whether the file still counts as read.
func (s *Scan) readInPart(ctx context.Context, name string, err error, parts []capture.Totals, nth int) bool {
	packets := 0
	if len(parts) == nth {
		packets = parts[nth-1].Packets
	}
	switch _, isCut := errors.AsType[*capture.CutError](err); {
	case ctx.Err() != nil:
		s.warn("%s: reading was interrupted after %s", name, count(packets, "packet"))
	case isCut:
		s.warn("%s: %v", name, err)
	default:
		s.fail(name, err)
		return packets > 0
	}
	return len(parts) == nth
}

// noteOverlap warns, once, of files that cover the same time.
func (s *Scan) noteOverlap(analyzer *capture.Analyzer, last *input, inputs []*input, next int) {
	other := inputs[0]
	if _, follows := analyzer.Follows(other.start); !s.overlapped && next != 0 && !follows && last.start.Unix() > 0 && !other.start.Before(last.start) {
		s.overlapped = true
		s.warn("%s and %s overlap in time, so they are read apart, and a connection that is in both counts twice; give one tap's files at a time", last.name, other.name)
	}
}

func (s *Scan) show(entry Entry) {
	if entry.TLS != nil && entry.TLS.Decrypted {
		s.opened++
	} else if entry.TLS != nil && (entry.TLS.Version == "TLS 1.3" || entry.TLS.Version == "TLS 1.2") {
		s.unopened++
	}
	if s.writeErr == nil && s.Filter.matches(entry) {
		s.outcome.Matched++
		s.writeErr = s.View.Add(entry)
	}
}

func (s *Scan) newAnalyzer(report func(*capture.Connection)) *capture.Analyzer {
	analyzer := capture.NewAnalyzer(report)
	analyzer.Brief, analyzer.KeepPackets = s.Brief, s.SomeLadders
	if s.Ladders {
		analyzer.KeepPackets = s.Filter.wantsStream
	}
	for _, log := range s.KeyLogs {
		lines := analyzer.AddKeys(log.Text)
		if s.keyLines += lines; lines == 0 && !s.keyLogsChecked {
			s.warn("%s has no valid key log line; name the file that SSLKEYLOGFILE or `openssl -keylogfile` wrote", log.Path)
		}
	}
	s.keyLogsChecked = true
	return analyzer
}

// warnOfFaults says what a capture lacks, and how to take a better one.
func (s *Scan) warnOfFaults(files []FileTotals, t capture.Totals) {
	name := files[0].File
	if len(files) > 1 {
		name += " and the " + count(len(files)-1, "file") + " after it"
	}
	warnOf := func(n int, noun, format string, args ...any) {
		if n > 0 {
			s.warn("%s: "+format, append([]any{name, count(n, noun)}, args...)...)
		}
	}
	snap := "a snap length"
	if t.SnapLength > 0 {
		snap += " of " + count(t.SnapLength, "byte")
	}
	if t.SnapLength > 0 && t.CutShort == 0 {
		warnOf(t.Unreadable, "packet", "left out %s: damaged, or cut inside the headers by %s; capture whole packets, with -s 0", snap)
	} else {
		warnOf(t.Unreadable, "packet", "left out %s: damaged, or cut inside the headers")
	}
	warnOf(t.UnknownLink, "packet", "left out %s of a link type that pqlab cannot decode; capture on an Ethernet, loopback or `any` interface")
	warnOf(t.CutShort, "connection", "packets of %s were cut short by %s, so what they held is unknown; capture whole packets, with -s 0", snap)
	warnOf(t.OneWay, "connection", "one direction is missing from %s, whose times and outcome are unknown; capture where both directions pass, with a filter such as `host` or `port` that keeps both")
	warnOf(t.Untimed, "connection", "timestamps are missing from %s (zero, all equal or in whole seconds), whose times are unknown; use the file as it was first saved")
	warnOf(t.Late, "packet", "%s came too far out of time order to be put back, so the times of their connections are unknown; sort the file with reordercap")
	if t.ClockFaults > 0 && t.Mistimed == 0 {
		s.warn("%s: the capture's clock steps between connections, so their starts may be wrong, though the times within each hold", name)
	} else if t.ClockFaults > 0 || t.Mistimed > 0 && t.Late == 0 {
		s.warn("%s: the capture's clock steps or has a stray timestamp, which leaves times unknown in %s; capture while the clock is steady, or if files were appended, merge them by time with mergecap",
			name, count(t.Mistimed, "connection"))
	}
	warnOf(t.Curtailed, "connection", "too many handshakes were under way at once, so %s had to be explained before any response; split the file by address")
	if t.Abandoned > 0 {
		s.warn("%s: too many connections were open at once, so pqlab stopped following the idlest %s; any that resumed is listed again", name, number(t.Abandoned))
	}
}

func (s *Scan) warnOfResults() {
	switch totals := s.outcome.Totals; {
	case totals.Connections == 0:
		s.warn("found no TCP or QUIC connection in %s", count(totals.Packets, "packet"))
		return
	case s.outcome.Matched == 0:
		s.warn("no connection matches %s; there %s", s.Filter.Text, thereAre(totals.Connections))
	}
	switch {
	case s.keyLines == 0 || s.opened > 0:
	case s.unopened == 0:
		s.warn("the key log opened nothing: it is used for TLS 1.2 and 1.3 handshakes, and there are none")
	default:
		s.warn("the key log opened no handshake; check that it was written during this capture, and that packets were captured whole")
	}
}

func thereAre(connections int) string {
	if connections == 1 {
		return "is 1, stream 0"
	}
	return "are " + number(connections) + " in all"
}

func (s *Scan) warn(format string, args ...any) {
	s.outcome.Warnings = append(s.outcome.Warnings, table.Visible(fmt.Sprintf(format, args...)))
}

func (s *Scan) fail(name string, err error) {
	s.outcome.Errors = append(s.outcome.Errors, table.Visible(name+": "+err.Error()))
}

// open leaves the path out of its errors, for the caller to put first.
func open(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, errors.New("this is a folder; name the files in it")
	}
	file, err := os.Open(path)
	if failure := new(fs.PathError); errors.As(err, &failure) {
		return nil, failure.Err
	}
	return file, err
}

// untilDone lets Ctrl-C end a read from a pipe that has fallen silent.
func untilDone(ctx context.Context, in io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, in)
		_ = writer.CloseWithError(err)
	}()
	return reader
}
