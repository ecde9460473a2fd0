package fact

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"
)

// Sentence says what a wait's facts show. It leaves out the cost, so that like waits read alike.
func (w *Wait) Sentence() string {
	return when(w.Evidence.SkippedID, "going by a skipped IP identification, ") + os.Expand(string(w.Evidence.Sign), w.phrase)
}

// Describe sets Text, for a wait whose facts are final.
func (w *Wait) Describe() {
	cost := strconv.FormatInt(w.Cost.Round(time.Millisecond).Milliseconds(), 10)
	if millis := w.Cost.Seconds() * 1000; millis < 10 {
		cost = strconv.FormatFloat(millis, 'f', 1, 64)
	}
	w.Text = w.Sentence() + "; that cost " + cost + " ms"
}

// phrase fills one place in a Sign.
func (w *Wait) phrase(place string) string {
	e := &w.Evidence
	switch place {
	case "unit", "units":
		return unit(e.Datagrams) + when(place == "units", "s")
	case "limit":
		return strconv.Itoa(e.Limit)
	case "side", "peer":
		return Side(e.Client == (place == "side"))
	case "segment":
		return Side(e.Client) + " " + unit(e.Datagrams) + " " + strconv.Itoa(e.Segment) + when(e.Of > 0, " of "+strconv.Itoa(e.Of)) +
			when(w.Message != "", " ("+w.Message+when(e.Inferred, ", inferred")+")") + when(e.Bytes > 0, ", of "+strconv.Itoa(e.Bytes)+" bytes,")
	case "recovery":
		if w.Recovery == RecoveryClientProbe || w.Recovery == RecoveryServerProbe {
			return "; the " + w.Recovery + " recovered it"
		}
		return cmp.Or(when(w.Recovery != "", "; a "+w.Recovery+" recovered it"), "; nothing recovered it")
	case "count":
		return strconv.Itoa(e.Count)
	case "times":
		return strconv.Itoa(e.Times)
	case "again":
		return when(e.Times > 1, " "+strconv.Itoa(e.Times)+" times")
	case "offset":
		return strconv.FormatInt(e.Offset, 10)
	case "passed":
		return cmp.Or(when(e.Passed > 0, fmt.Sprintf("%ss of up to %d bytes", unit(e.Datagrams), e.Passed)), "its empty packets")
	case "obstacle":
		return when(e.MayBeObstacle, ", as "+obstacles[e.Sign]+when(e.MayBeBurst, ", or in a long burst of loss"))
	}
	return "$" + place
}

var obstacles = map[Sign]string{
	LargeVanished: "on a path with a smaller MTU and no ICMP",
	HelloVanished: "behind a middlebox that cannot read a split hello",
	HelloCutOff:   "behind a middlebox that cannot read a split hello",
}

func unit(datagrams bool) string { return cmp.Or(when(datagrams, "datagram"), "segment") }

func when(holds bool, words string) string {
	if holds {
		return words
	}
	return ""
}
