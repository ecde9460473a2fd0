package pcapview

import (
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// Filter chooses connections. Each field that is set must match, by any one of
// its values. Names are in lower case.
type Filter struct {
	Streams []int
	Hosts   []netip.Prefix
	Ports   []uint16
	// SNIs are patterns for path.Match.
	SNIs []string
	// Groups are names or decimal code points.
	Groups     []string
	Causes     []string
	Endings    []string
	Transports []string
	SlowerThan time.Duration
	TLSOnly    bool
	// Not holds filters that must not match.
	Not []*Filter
	// Text spells the filter as the user gave it, and is empty without one.
	Text string
}

func (f *Filter) matches(e Entry) bool {
	if f.TLSOnly && e.TLS == nil || f.SlowerThan > 0 && e.elapsed() <= f.SlowerThan || slices.ContainsFunc(f.Not, func(not *Filter) bool { return not.matches(e) }) {
		return false
	}
	return f.wantsStream(e.Stream) && anyOf(f.Hosts, e.hasHost) && anyOf(f.Ports, e.hasPort) &&
		anyOf(f.SNIs, e.hasSNI) && anyOf(f.Groups, e.hasGroup) && anyOf(f.Causes, e.hasCause) && anyOf(f.Endings, e.endedAs) &&
		anyOf(f.Transports, e.isOver)
}

func (f *Filter) wantsStream(stream int) bool {
	return len(f.Streams) == 0 || slices.Contains(f.Streams, stream)
}

func anyOf[T any](values []T, test func(T) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, test)
}

func (e Entry) hasHost(network netip.Prefix) bool {
	return network.Contains(e.Client.Addr()) || network.Contains(e.Server.Addr())
}

func (e Entry) hasPort(port uint16) bool { return e.Client.Port() == port || e.Server.Port() == port }

func (e Entry) hasSNI(pattern string) bool {
	if e.TLS == nil || e.TLS.SNI == "" {
		return false
	}
	matched, _ := path.Match(pattern, strings.ToLower(e.TLS.SNI)) // the command has checked the pattern
	return matched
}

func (e Entry) hasGroup(group string) bool {
	return e.TLS != nil && e.TLS.GroupID != 0 &&
		(strings.EqualFold(e.TLS.Group, group) || strconv.Itoa(int(e.TLS.GroupID)) == group)
}

func (e Entry) isOver(transport string) bool { return e.Transport == transport }

func (e Entry) endedAs(how string) bool { return e.Ending.How == how }

func (e Entry) hasCause(cause string) bool {
	return e.blamed().Cause == cause || slices.ContainsFunc(e.Breakdown.Waits, func(w capture.Wait) bool { return w.Cause == cause })
}
