package analysis

import "github.com/pqlab/pqlab/archive"

// The delay classes of Dubetskyy and Cano.
const (
	classNone      = "none"
	classSubSecond = "sub_second"
	classOneSecond = "one_second"
	classLonger    = "longer"
	classFailed    = "failed"
)

// delayClass sorts a request by its excess over the profile's median. A
// success that was not timed has no class.
func delayClass(r *archive.Request, medianMS float64) string {
	// Half a nanosecond keeps an excess of exactly 100 ms from rounding to just under it.
	switch excess := r.TTFB.Value - medianMS + 0.5e-6; {
	case !r.OK:
		return classFailed
	case !r.TTFB.Known:
		return ""
	case excess >= 1600:
		return classLonger
	case excess >= 900:
		return classOneSecond
	case excess >= 100:
		return classSubSecond
	}
	return classNone
}

// predictedOneSecondPct is the chance of losing the SYN or the SYN-ACK, which
// TCP repeats only after a second.
func predictedOneSecondPct(lossPct float64) float64 {
	arrives := 1 - lossPct/100
	return 100 * (1 - arrives*arrives)
}
