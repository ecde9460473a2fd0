package grid

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// codec reads one field of an S from a user's text and writes it canonically.
type codec[S any] struct {
	parse func(text string) (set func(*S), err error)
	text  func(S) string
}

func bind[S, T any](field func(*S) *T, parse func(string) (T, error), format func(T) string) codec[S] {
	return codec[S]{
		parse: func(text string) (func(*S), error) {
			value, err := parse(text)
			return func(s *S) { *field(s) = value }, err
		},
		text: func(s S) string { return format(*field(&s)) },
	}
}

func verbatim(text string) string { return text }

var (
	numberAndUnit = regexp.MustCompile(`^([+-]?(?:\d[\d_]{0,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[+-]?\d{1,2})?) *([\pL%]*)$`)
	commaInNumber = regexp.MustCompile(`\d,\d`)
	// groupedByDot, such as 1.500, is over a thousand in some countries. No percentage is.
	groupedByDot = regexp.MustCompile(`^([1-9]\d{0,2})\.(\d00) *[\pL/]*$`)
)

// refuseMarks catches a number that countries read in different ways.
func refuseMarks(text string) error {
	if commaInNumber.MatchString(text) {
		return fmt.Errorf("%s may have a decimal comma or grouped thousands; write digits only, with a point before any fraction", quote(text))
	}
	if match := groupedByDot.FindStringSubmatch(text); match != nil {
		small := strings.TrimSuffix(match[1]+"."+match[2][:1], ".0")
		return fmt.Errorf("the number in %s may be %s or %s; write one of those", quote(text), small, match[1]+match[2])
	}
	return nil
}

// quantity splits "0.5 %" into an exact number and a lower-case unit.
func quantity(text, remedy string) (*big.Rat, string, error) {
	if err := refuseMarks(text); err != nil {
		return nil, "", err
	}
	if match := numberAndUnit.FindStringSubmatch(strings.ToLower(text)); match != nil {
		if number, ok := new(big.Rat).SetString(strings.ReplaceAll(match[1], "_", "")); ok {
			if number.Sign() < 0 {
				return nil, "", fmt.Errorf("%s is negative; %s", quote(text), remedy)
			}
			return number, match[2], nil
		}
	}
	return nil, "", fmt.Errorf("%s is not a number; %s", quote(text), remedy)
}

// decimal writes a number in its shortest exact form.
func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

// wholeNumber parses a count from low to high, which may carry one of units.
func wholeNumber(low, high int, units ...string) func(string) (int, error) {
	return func(text string) (int, error) {
		remedy := fmt.Sprintf("give a whole number from %d to %d", low, high)
		number, unit, err := quantity(text, remedy)
		switch {
		case err != nil:
			return 0, err
		case !number.IsInt(), unit != "" && !slices.Contains(units, unit):
			return 0, fmt.Errorf("%s is not a count; %s", quote(text), remedy)
		case number.Cmp(big.NewRat(int64(low), 1)) < 0, number.Cmp(big.NewRat(int64(high), 1)) > 0:
			return 0, fmt.Errorf("%s is out of range; %s", quote(text), remedy)
		}
		return int(number.Num().Int64()), nil
	}
}

var timeUnits = map[string]time.Duration{
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "usec": time.Microsecond, "microseconds": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
}

// minutesAndSeconds is how Go writes a long time, such as 1m30s. Go would also
// add up 20ms50ms, which is a list that lost its comma.
var minutesAndSeconds = regexp.MustCompile(`(?i)^(\d+h)?\d+m[\d.]+s$`)

// duration parses a time of up to an hour. Only zero may go without a unit.
func duration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil && d <= time.Hour && minutesAndSeconds.MatchString(text) {
		return d, nil
	}
	number, unit, err := quantity(text, "write a value such as 50ms or 1.5s")
	if err != nil {
		return 0, err
	}
	size, known := timeUnits[unit]
	switch {
	case unit == "" && number.Sign() != 0:
		return 0, fmt.Errorf("a bare %s may be seconds or milliseconds; write %[1]ss or %[1]sms", text)
	case unit != "" && !known:
		return 0, fmt.Errorf("%s has an unknown unit; use us, ms, s or min", quote(text))
	}
	nanoseconds, _ := number.Mul(number, big.NewRat(int64(size), 1)).Float64()
	if nanoseconds > float64(time.Hour) {
		return 0, fmt.Errorf("%s is over an hour; check the unit", quote(text))
	}
	return time.Duration(nanoseconds + 0.5), nil
}

// roundTrip takes a bare number as milliseconds, unless it is below 1: whoever
// writes 0.05 more likely means seconds.
func roundTrip(text string) (time.Duration, error) {
	if number, unit, err := quantity(text, ""); err == nil && unit == "" && number.Cmp(big.NewRat(1, 1)) >= 0 {
		text += "ms"
	}
	return duration(text)
}

func timeLimit(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d == 0 {
		err = fmt.Errorf("%s would fail every request; give a time such as 5s", quote(text))
	}
	return d, err
}

func milliseconds(d time.Duration) string {
	return decimal(big.NewRat(int64(d), int64(time.Millisecond)))
}

var hundred = big.NewRat(100, 1)

// fraction parses a percentage. Only zero may go without its sign.
func fraction(text string) (float64, error) {
	number, unit, err := quantity(text, "write a value such as 0.5%")
	switch {
	case err != nil:
		return 0, err
	case unit == "" && number.Sign() != 0:
		remedy := "write " + decimal(number) + "%"
		if number.Cmp(big.NewRat(1, 1)) <= 0 {
			remedy += " or " + decimal(number.Mul(number, hundred)) + "%"
		}
		return 0, fmt.Errorf("a bare %s may be a percentage or a fraction; %s", text, remedy)
	case !slices.Contains([]string{"", "%", "pct", "percent"}, unit):
		return 0, fmt.Errorf("%s has an unknown unit; write a percentage such as 0.5%%", quote(text))
	case number.Cmp(hundred) > 0:
		return 0, fmt.Errorf("%s is out of range; give 0%% to 100%%", quote(text))
	}
	value, _ := number.Quo(number, hundred).Float64()
	return value, nil
}

// percent multiplies in decimal, since in binary 0.07 * 100 is not 7.
func percent(fraction float64) string {
	number, ok := new(big.Rat).SetString(strconv.FormatFloat(fraction, 'g', -1, 64))
	if !ok {
		return "NaN"
	}
	return decimal(number.Mul(number, hundred))
}

var noSeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// oneOf parses one of some words, whatever its case, hyphens and spaces.
func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(noSeparators.Replace(text), noSeparators.Replace(word)) {
				return word, nil
			}
		}
		return "", fmt.Errorf("unknown value %s; %s", quote(text), suggest(text, words))
	}
}

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false; write one of those", quote(text))
}

func seed(text string) (uint64, error) {
	// Base 0 alone would read a leading zero as octal.
	if value, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
		return value, nil
	}
	value, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a seed; give a whole number from 0 to 2^64-1", quote(text))
	}
	return value, nil
}

// bindCountOr binds a count that is 0 where a word, such as none, stands in its place.
func bindCountOr[S any](word string, field func(*S) *int, parse func(string) (int, error)) codec[S] {
	return bind(field,
		func(text string) (int, error) {
			if strings.EqualFold(text, word) {
				return 0, nil
			}
			count, err := parse(text)
			if err != nil {
				return 0, fmt.Errorf("%w, or %s", err, word)
			}
			return count, nil
		},
		func(count int) string {
			if count == 0 {
				return word
			}
			return strconv.Itoa(count)
		})
}
