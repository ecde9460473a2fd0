package pcapview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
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
	Stdin          io.Reader
	Stderr         io.Writer

	outcome          Outcome
	keyLines         int
	unopened, opened int
	writeErr         error
	keyLogsChecked   bool
}

// Run reads each path, "-" being standard input. A file that cannot be read is
// listed in the outcome and does not stop the others. After an interruption the
// view still gets all that was read. The error is the view's or the context's.
func (s *Scan) Run(ctx context.Context, paths []string) (*Outcome, error) {
	for _, path := range paths {
		if ctx.Err() == nil && s.writeErr == nil {
			s.read(ctx, path)
		}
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

func (s *Scan) read(ctx context.Context, path string) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	name := path
	var input io.Reader
	if path == "-" {
		name, input = Stdin, untilDone(ctx, s.Stdin)
	} else {
		file, err := open(path)
		if err != nil {
			s.fail(path, err)
			return
		}
		defer func() { _ = file.Close() }()
		input = file
	}
	// The view works beside the analyser, and takes connections in batches to save wake-ups.
	const batchSize = 64
	var batch []*capture.Connection
	var viewing sync.WaitGroup
	batches := make(chan []*capture.Connection, 2)
	analyzer := s.newAnalyzer(func(c *capture.Connection) {
		if batch = append(batch, c); len(batch) == batchSize {
			batches <- batch
			batch = nil
		}
	})
	viewing.Go(func() {
		for batch := range batches {
			for _, c := range batch {
				if s.show(Entry{name, c}); s.writeErr != nil {
					stop()
				}
			}
		}
	})
	err := analyzer.Read(ctx, input)
	totals := analyzer.Finish()
	batches <- batch
	close(batches)
	viewing.Wait()
	var cut *capture.CutError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		s.warn("%s: reading was interrupted after %s", name, count(totals.Packets, "packet"))
	case errors.As(err, &cut):
		s.warn("%s: %v", name, err)
	default:
		if s.fail(name, err); totals.Packets == 0 {
			return
		}
	}
	s.record(FileTotals{File: name, Totals: totals, Complete: err == nil})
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
	analyzer.Brief = s.Brief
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

func (s *Scan) record(file FileTotals) {
	s.outcome.Files = append(s.outcome.Files, file)
	sum := &s.outcome.Totals
	sum.Packets += file.Packets
	sum.TCPPackets += file.TCPPackets
	sum.Connections += file.Connections
	sum.Unreadable += file.Unreadable
	sum.UnknownLink += file.UnknownLink
	sum.Abandoned += file.Abandoned
	sum.Curtailed += file.Curtailed
	if file.Unreadable > 0 {
		s.warn("%s: left out %s: damaged, fragmented or cut inside the headers", file.File, count(file.Unreadable, "TCP packet"))
	}
	if file.UnknownLink > 0 {
		s.warn("%s: left out %s of a link type that pqlab cannot decode; capture on an Ethernet, loopback or `any` interface",
			file.File, count(file.UnknownLink, "packet"))
	}
	if file.Curtailed > 0 {
		s.warn("%s: too many handshakes were under way at once, so %s had to be explained before any response; split the file by address",
			file.File, count(file.Curtailed, "connection"))
	}
	if file.Abandoned > 0 {
		s.warn("%s: too many connections were open at once, so pqlab stopped following the idlest %s; any that resumed is listed again",
			file.File, number(file.Abandoned))
	}
}

func (s *Scan) warnOfResults() {
	switch totals := s.outcome.Totals; {
	case totals.Connections == 0:
		s.warn("found no TCP connection in %s", count(totals.Packets, "packet"))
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
