package pcapview

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// input is one file to read.
type input struct {
	name string
	// pipe, if set, gives the bytes of what cannot be opened twice.
	pipe io.Reader
	// start is the time of its first packets, and zero where it has none or was not looked at.
	start time.Time
	// stem is its name without the numbers that rotation changes, and tap the first of them if it has several.
	stem, tap string
	// serial is the number that tcpdump -C or dumpcap gave it, or 0.
	serial int
}

var (
	numbers     = regexp.MustCompile(`\d+`)
	compression = regexp.MustCompile(`\.(gz|zst|zstd)$`)
	// serial matches dumpcap's count and time, or the count that tcpdump puts last.
	serial = regexp.MustCompile(`_(\d{5})_\d{14}|cap(?:ng)?(\d+)$`)
)

// list returns the inputs in order of time, each once. Pipes stay open until the context is done.
func (s *Scan) list(ctx context.Context, paths []string) (inputs []*input) {
	type identity struct{ size, changed int64 }
	seen := map[identity][]os.FileInfo{}
	for _, path := range paths {
		in := &input{name: path}
		info, err := os.Stat(path)
		switch {
		case path == "-":
			in.name, in.pipe = Stdin, untilDone(ctx, s.Stdin)
		case err != nil: // reading will say why
		case info.Mode().IsRegular():
			id := identity{info.Size(), info.ModTime().UnixNano()}
			if slices.ContainsFunc(seen[id], func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				s.warn("%s was given twice, and is read once", path)
				continue
			}
			seen[id] = append(seen[id], info)
		default:
			if file, err := open(path); err == nil {
				context.AfterFunc(ctx, func() { _ = file.Close() })
				in.pipe = file
			}
		}
		if inputs = append(inputs, in); len(paths) > 1 && ctx.Err() == nil {
			in.peek()
		}
	}
	slices.SortStableFunc(inputs, func(a, b *input) int { return a.start.Compare(b.start) })
	return inputs
}

// with lends the input's bytes to a function.
func (in *input) with(read func(io.Reader) error) error {
	if in.pipe != nil {
		return read(in.pipe)
	}
	file, err := open(in.name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return read(file)
}

// peek finds when an input starts. Its errors are left for the reading proper to meet.
func (in *input) peek() {
	name := compression.ReplaceAllString(filepath.Clean(in.name), "")
	in.stem = numbers.ReplaceAllString(name, "")
	if at := serial.FindStringSubmatch(name); at != nil {
		in.serial, _ = strconv.Atoi(at[1] + at[2])
		in.tap = strings.Join(numbers.FindAllString(serial.ReplaceAllString(name, ""), -1), " ")
	} else if found := numbers.FindAllString(name, -1); len(found) > 1 {
		in.tap = strings.Join(found[:len(found)-1], " ")
	}
	var times []time.Time
	_ = in.with(func(file io.Reader) error {
		if in.pipe != nil {
			head := new(bytes.Buffer)
			file, in.pipe = io.TeeReader(file, head), io.MultiReader(head, file)
		}
		reader, err := capture.NewReader(file)
		if err != nil {
			return err
		}
		for packet, err := reader.Next(); err == nil; packet, err = reader.Next() {
			if times = append(times, packet.Time); len(times) == 3 {
				break
			}
		}
		return reader.Close()
	})
	// The second earliest stands in for a stray timestamp.
	if slices.SortFunc(times, time.Time.Compare); len(times) == 3 && times[1].Sub(times[0]) > time.Minute {
		in.start = times[1]
	} else if len(times) > 0 {
		in.start = times[0]
	}
}

// successor finds the input that carries on where the last one ended, or -1. Two
// taps that rotate together both offer one, so the names choose between them.
func successor(analyzer *capture.Analyzer, last *input, inputs []*input) int {
	const longestBreak = 10 * time.Second // between files whose names are not alike
	alike, unlike := -1, -1
	for i, in := range inputs {
		gap, follows := analyzer.Follows(in.start)
		switch {
		case !follows || in.start.Equal(last.start) && in.start.Nanosecond() != 0:
		case alike >= 0 && in.start.Sub(inputs[alike].start) > time.Second:
			return alike
		case in.stem == last.stem && (in.tap == last.tap || strings.HasPrefix(in.name, last.name)):
			return i
		case in.stem == last.stem && alike < 0:
			alike = i
		case unlike < 0 && gap < longestBreak && !slices.ContainsFunc(inputs[:i], func(other *input) bool { return other.stem == in.stem }):
			unlike = i
		}
	}
	if alike >= 0 {
		return alike
	}
	return unlike
}
