package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
)

// Request is a request with all that is needed to find its packets.
type Request struct {
	archive.Request
	archive *archive.Archive
	profile archive.Profile
	batch   *archive.Batch
}

// ChoiceError says that the archive has no request such as was asked for.
type ChoiceError struct{ error }

func badChoice(format string, args ...any) error { return ChoiceError{fmt.Errorf(format, args...)} }

// Requests returns the requests of a profile, in order.
func Requests(a *archive.Archive, profile archive.Profile) (requests []Request, err error) {
	batches, err := a.Batches(profile.ID)
	for i := range batches {
		for _, request := range batches[i].Requests {
			requests = append(requests, Request{request, a, profile, &batches[i]})
		}
	}
	return requests, err
}

// Kept reports whether the archive has the request's packets.
func (r Request) Kept() bool { return r.Captured && r.ClientPort.Known }

// Slower ranks a failure behind any success.
func Slower(a, b *archive.Request) bool {
	if a.OK != b.OK {
		return b.OK
	}
	return a.TTFB.Value > b.TTFB.Value
}

// Slowest returns the first of the slowest of some requests, of which there must be one.
func Slowest(requests []Request) Request {
	slowest := requests[0]
	for _, r := range requests {
		if Slower(&r.Request, &slowest.Request) {
			slowest = r
		}
	}
	return slowest
}

// SlowestKept returns the slowest request of some profiles whose packets were kept.
func SlowestKept(a *archive.Archive, profiles []archive.Profile) (Request, error) {
	var slowest []Request
	for _, profile := range profiles {
		requests, err := Requests(a, profile)
		if err != nil {
			return Request{}, err
		}
		if kept := slices.DeleteFunc(requests, func(r Request) bool { return !r.Kept() }); len(kept) > 0 {
			slowest = []Request{Slowest(append(slowest, kept...))}
		}
	}
	if slowest == nil {
		return Request{}, badChoice("%s keeps no packets of the chosen profiles; sweep them with `capture: slow` or `capture: all` in the grid", a.Dir)
	}
	return slowest[0], nil
}

// Numbered returns a request by its index, if profiles holds just one and its packets were kept.
func Numbered(a *archive.Archive, profiles []archive.Profile, index int) (Request, error) {
	if len(profiles) != 1 {
		varying := slices.DeleteFunc(slices.Clone(a.Manifest.Axes), func(axis string) bool {
			return !slices.ContainsFunc(profiles, func(p archive.Profile) bool { return p.Axes[axis] != profiles[0].Axes[axis] })
		})
		return Request{}, badChoice("--request needs one profile, and %d are chosen; they differ in %s, so add --only AXIS=VALUE, or give --profile",
			len(profiles), strings.Join(varying, ", "))
	}
	requests, err := Requests(a, profiles[0])
	if err != nil {
		return Request{}, err
	}
	var kept []int
	problem := fmt.Sprintf("the profile has no request %d", index)
	for _, r := range requests {
		switch {
		case r.Kept() && r.Index == index:
			return r, nil
		case r.Kept():
			kept = append(kept, r.Index)
		case r.Index == index:
			problem = fmt.Sprintf("the packets of request %d were not kept", index)
		}
	}
	return Request{}, badChoice("%s; those kept are: %s", problem, cmp.Or(numberRanges(kept), "none"))
}

// numberRanges writes ascending numbers briefly, as in "0-2, 17".
func numberRanges(numbers []int) string {
	const most = 60
	var ranges []string
	for len(numbers) > 0 && len(ranges) < most {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		text := strconv.Itoa(numbers[0])
		if n > 1 {
			text += "-" + strconv.Itoa(numbers[n-1])
		}
		ranges, numbers = append(ranges, text), numbers[n:]
	}
	if len(numbers) > 0 {
		ranges = append(ranges, fmt.Sprintf("and %d more, marked in the requests table's captured column", len(numbers)))
	}
	return strings.Join(ranges, ", ")
}
