package value

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"time"
)

const (
	timeUnitPattern = `((u|µ|μ|Μ|m)?s(ecs?)?|(milli|micro)?seconds?|m(in(utes?)?)?)`
	// longTimePattern is how Go writes a long time, such as 1m30s. Go would also
	// add up 20ms50ms, which is a list that lost its comma.
	longTimePattern = `(\d+h)?\d+m[\d.]+s`
)

var (
	// Time is up to an hour. Only zero may go without a unit.
	Time = Kind[time.Duration]{duration, time.Duration.String, Traits{Form: numberForm("number", 0, 0, timeUnitPattern).Or(longTimePattern).Or(zeroPattern)}}
	// Timeout is a time above zero.
	Timeout = Kind[time.Duration]{timeLimit, time.Duration.String, Traits{Form: TextForm(numberPattern + timeUnitPattern).Or(longTimePattern)}}
	// Delay is a time in milliseconds, which may go without its unit.
	Delay = Kind[time.Duration]{delay, milliseconds, Traits{Form: numberForm("number", 0, math.Inf(1), timeUnitPattern+"?").Or(longTimePattern), Unit: "ms", Fractional: true}}

	longTime = regexp.MustCompile(`(?i)^` + longTimePattern + `$`)
	times    = scale{remedy: "give up to an hour in us, ms, s or min, as in 50ms or 1.5s", high: float64(time.Hour), units: map[string]int64{
		"us": 1e3, "µs": 1e3, "μs": 1e3, "usec": 1e3, "microseconds": 1e3,
		"ms": 1e6, "msec": 1e6, "millisecond": 1e6, "milliseconds": 1e6,
		"s": 1e9, "sec": 1e9, "secs": 1e9, "second": 1e9, "seconds": 1e9,
		"m": 60e9, "min": 60e9, "minute": 60e9, "minutes": 60e9,
	}}
)

func duration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil && d <= time.Hour && longTime.MatchString(text) {
		return d, nil
	}
	if number, unit, err := Quantity(text, ""); err == nil && unit == "" && number.Sign() != 0 {
		return 0, fmt.Errorf("a bare %s may be seconds or milliseconds; write %[1]ss or %[1]sms", text)
	}
	nanoseconds, err := times.parse(text)
	return time.Duration(nanoseconds + 0.5), err
}

// delay takes a bare number as milliseconds, unless it is below 1: whoever
// writes 0.05 more likely means seconds.
func delay(text string) (time.Duration, error) {
	if number, unit, err := Quantity(text, ""); err == nil && unit == "" && number.Cmp(big.NewRat(1, 1)) >= 0 {
		text += "ms"
	}
	return duration(text)
}

func timeLimit(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d == 0 {
		err = fmt.Errorf("%s would fail every request; give a time such as 5s", Quote(text))
	}
	return d, err
}

func milliseconds(d time.Duration) string {
	return decimal(big.NewRat(int64(d), int64(time.Millisecond)))
}
