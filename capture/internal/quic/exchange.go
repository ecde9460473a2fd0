package quic

import (
	"slices"
	"time"

	"github.com/pqlab/pqlab/capture/internal/response"
)

// firstStream is the first that a client opens in both directions, and so holds its first request.
const firstStream = 0

// exchange reads the first stream until its response starts. The zero value is ready.
type exchange struct {
	head []byte
	got  coverage
	// plain is the stream's first byte, and http3 where it holds a final status. The ALPN says which counts.
	plain, http3 start
	// controlled says that the client opened a one-way stream, as HTTP/3 must.
	controlled bool
}

// start is where and when a response started. Its end is 0 until then.
type start struct {
	at     time.Duration
	end    int64
	status int
}

func (x *exchange) add(fromClient bool, id, offset int64, data []byte, _ bool, at time.Duration) {
	const longestHead, mostGaps = 16 << 10, 64
	x.controlled = x.controlled || fromClient && id&2 != 0
	if fromClient || id != firstStream || x.http3.end > 0 || offset >= longestHead || len(data) == 0 || len(x.got) > mostGaps {
		return
	}
	end := min(offset+int64(len(data)), longestHead)
	x.head = append(x.head, make([]byte, max(int(end)-len(x.head), 0))...)
	copy(x.head[offset:], data)
	if x.got.add(span{streamLane, offset, end}); x.got[0].start > 0 {
		return
	}
	if x.plain.end == 0 {
		x.plain = start{at: at, end: 1}
	}
	if status, used := response.HTTP3(x.head[:x.got[0].end]); used > 0 {
		x.http3, x.head, x.got = start{at, int64(used), status}, nil, nil
	}
}

func (x *exchange) answered() bool { return x.http3.end > 0 || x.plain.end > 0 && !x.controlled }

// lane is one of the sequences of bytes that the first exchange needs.
type lane uint8

const (
	initialLane lane = iota
	handshakeLane
	streamLane
	// openingLane has one byte, which any hello carries, and any Retry or Version Negotiation.
	openingLane
)

// span is some bytes of a lane. Its end is exclusive.
type span struct {
	lane       lane
	start, end int64
}

func (s span) within(other span) (_ span, overlaps bool) {
	s.start, s.end = max(s.start, other.start), min(s.end, other.end)
	return s, s.lane == other.lane && s.start < s.end
}

// coverage is a set of bytes, as spans that are in order and do not touch.
type coverage []span

// add reports whether any of the bytes were new.
func (c *coverage) add(s span) bool {
	from := 0
	for from < len(*c) && ((*c)[from].lane < s.lane || (*c)[from].lane == s.lane && (*c)[from].end < s.start) {
		from++
	}
	to := from
	for ; to < len(*c) && (*c)[to].lane == s.lane && (*c)[to].start <= s.end; to++ {
		old := (*c)[to]
		if old.start <= s.start && s.end <= old.end {
			return false
		}
		s.start, s.end = min(s.start, old.start), max(s.end, old.end)
	}
	*c = slices.Replace(*c, from, to, s)
	return true
}

func (c coverage) overlaps(other coverage) bool {
	for _, s := range c {
		for _, o := range other {
			if _, overlaps := s.within(o); overlaps {
				return true
			}
		}
	}
	return false
}

// lacks returns the parts of some spans that are not in the set.
func (c coverage) lacks(spans ...span) (missing coverage) {
	for _, s := range spans {
		for _, held := range c {
			if common, overlaps := s.within(held); overlaps {
				if common.start > s.start {
					missing = append(missing, span{s.lane, s.start, common.start})
				}
				s.start = common.end
			}
		}
		if s.start < s.end {
			missing = append(missing, s)
		}
	}
	return missing
}
