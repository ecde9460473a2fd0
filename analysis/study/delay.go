package study

import (
	"math"

	"github.com/pqlab/pqlab/archive"
)

// The delay classes of Dubetskyy and Cano.
const (
	ClassNone      = "none"
	ClassSubSecond = "sub_second"
	ClassOneSecond = "one_second"
	ClassLonger    = "longer"
	ClassFailed    = "failed"
)

// ClassRoundTrip is pqlab's own: the part of ClassNone that waited about a round trip.
const ClassRoundTrip = "round_trip"

// DelayedClasses are the classes that tables show, from least to worst.
var DelayedClasses = []string{ClassRoundTrip, ClassSubSecond, ClassOneSecond, ClassLonger, ClassFailed}

// The excess at which each class begins.
const (
	leastRoundTripMS = 10
	SubSecondMS      = 100
	oneSecondMS      = 900
	longerMS         = 1600
	// Half a nanosecond keeps an excess of exactly 100 ms from rounding to just under it.
	roundingMS = 0.5e-6
)

// RoundTripFloor is the excess at which ClassRoundTrip begins.
func RoundTripFloor(rttMS float64) float64 {
	if math.IsNaN(rttMS) {
		return leastRoundTripMS
	}
	return max(rttMS/2, leastRoundTripMS)
}

// finerClass is DelayClass with ClassRoundTrip set apart.
func finerClass(r *archive.Request, medianMS, floorMS float64) string {
	class := DelayClass(r, medianMS)
	if class == ClassNone && r.TTFB.Value-medianMS+roundingMS >= floorMS {
		return ClassRoundTrip
	}
	return class
}

// DelayClass sorts a request by its excess over the profile's median. A
// success that was not timed has no class.
func DelayClass(r *archive.Request, medianMS float64) string {
	switch excess := r.TTFB.Value - medianMS + roundingMS; {
	case !r.OK:
		return ClassFailed
	case !r.TTFB.Known:
		return ""
	case excess >= longerMS:
		return ClassLonger
	case excess >= oneSecondMS:
		return ClassOneSecond
	case excess >= SubSecondMS:
		return ClassSubSecond
	}
	return ClassNone
}
