package analysis

import (
	"math"

	"github.com/pqlab/pqlab/archive"
)

// The delay classes of Dubetskyy and Cano.
const (
	classNone      = "none"
	classSubSecond = "sub_second"
	classOneSecond = "one_second"
	classLonger    = "longer"
	classFailed    = "failed"
)

// classRoundTrip is pqlab's own: the part of classNone that waited about a round trip.
const classRoundTrip = "round_trip"

// delayedClasses are the classes that tables show, from least to worst.
var delayedClasses = []string{classRoundTrip, classSubSecond, classOneSecond, classLonger, classFailed}

// The excess at which each class begins.
const (
	leastRoundTripMS = 10
	subSecondMS      = 100
	oneSecondMS      = 900
	longerMS         = 1600
	// Half a nanosecond keeps an excess of exactly 100 ms from rounding to just under it.
	roundingMS = 0.5e-6
)

// roundTripFloor is the excess at which classRoundTrip begins.
func roundTripFloor(rttMS float64) float64 {
	if math.IsNaN(rttMS) {
		return leastRoundTripMS
	}
	return max(rttMS/2, leastRoundTripMS)
}

// finerClass is delayClass with classRoundTrip set apart.
func finerClass(r *archive.Request, medianMS, floorMS float64) string {
	class := delayClass(r, medianMS)
	if class == classNone && r.TTFB.Value-medianMS+roundingMS >= floorMS {
		return classRoundTrip
	}
	return class
}

// delayClass sorts a request by its excess over the profile's median. A
// success that was not timed has no class.
func delayClass(r *archive.Request, medianMS float64) string {
	switch excess := r.TTFB.Value - medianMS + roundingMS; {
	case !r.OK:
		return classFailed
	case !r.TTFB.Known:
		return ""
	case excess >= longerMS:
		return classLonger
	case excess >= oneSecondMS:
		return classOneSecond
	case excess >= subSecondMS:
		return classSubSecond
	}
	return classNone
}
