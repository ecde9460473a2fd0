package value

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	numberAndUnit = regexp.MustCompile(`^([+-]?(?:\d[\d_]{0,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e[+-]?\d{1,2})?) *([\pL%]*)$`)
	commaInNumber = regexp.MustCompile(`\d,\d`)
	// groupedByDot, such as 1.500, is over a thousand in some countries. No percentage is.
	groupedByDot = regexp.MustCompile(`^([1-9]\d{0,2})\.(\d00) *[\pL/]*$`)
)

// RefuseMarks catches a number that countries read in different ways.
func RefuseMarks(text string) error {
	if commaInNumber.MatchString(text) {
		return fmt.Errorf("%s may have a decimal comma or grouped thousands; write digits only, with a point before any fraction", Quote(text))
	}
	if match := groupedByDot.FindStringSubmatch(text); match != nil {
		small := strings.TrimSuffix(match[1]+"."+match[2][:1], ".0")
		return fmt.Errorf("the number in %s may be %s or %s; write one of those", Quote(text), small, match[1]+match[2])
	}
	return nil
}

// Quantity splits "0.5 %" into an exact number and a lower-case unit.
func Quantity(text, remedy string) (*big.Rat, string, error) {
	if err := RefuseMarks(text); err != nil {
		return nil, "", err
	}
	if match := numberAndUnit.FindStringSubmatch(strings.ToLower(text)); match != nil {
		if number, ok := new(big.Rat).SetString(strings.ReplaceAll(match[1], "_", "")); ok {
			if number.Sign() < 0 {
				return nil, "", fmt.Errorf("%s is negative; %s", Quote(text), remedy)
			}
			return number, match[2], nil
		}
	}
	return nil, "", fmt.Errorf("%s is not a number; %s", Quote(text), remedy)
}

// decimal writes a number in its shortest exact form.
func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}

// Implying gives a bare number a unit before parsing it.
func Implying[T any](implied string, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		if _, unit, err := Quantity(text, ""); err == nil && unit == "" {
			text += implied
		}
		return parse(text)
	}
}

// scale reads a number in one of some units, and within bounds.
type scale struct {
	noun, remedy string
	// suffix, if there is one, is dropped before the unit is read.
	suffix    *regexp.Regexp
	units     map[string]int64
	low, high float64
	whole     bool
}

func (s scale) parse(text string) (float64, error) {
	bare := text
	if s.suffix != nil {
		bare = s.suffix.ReplaceAllString(text, "")
	}
	number, unit, err := Quantity(bare, s.remedy)
	if err != nil {
		return 0, err
	}
	size, known := s.units[unit]
	if !known && unit != "" {
		return 0, fmt.Errorf("%s has an unknown unit; %s", Quote(text), s.remedy)
	}
	value, _ := number.Mul(number, big.NewRat(max(size, 1), 1)).Float64()
	switch {
	case s.whole && !number.IsInt():
		return 0, fmt.Errorf("%s is not %s; %s", Quote(text), s.noun, s.remedy)
	case value < s.low, value > s.high:
		return 0, fmt.Errorf("%s is out of range; %s", Quote(text), s.remedy)
	}
	return value, nil
}

func (s scale) integers(t Traits) Kind[int] {
	parse := func(text string) (int, error) {
		value, err := s.parse(text)
		return int(value), err
	}
	return Kind[int]{parse, strconv.Itoa, t}
}

// fractions takes the pattern of the scale's units.
func (s scale) fractions(units string) Kind[float64] {
	format := func(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
	return Kind[float64]{s.parse, format, Traits{Form: numberForm("number", s.low, s.high, units), Fractional: true}}
}

// Count is a whole number from low to high, which may carry one of units.
func Count(low, high int, units ...string) Kind[int] {
	s := scale{noun: "a count", remedy: fmt.Sprintf("give a whole number from %d to %d", low, high), units: map[string]int64{}, low: float64(low), high: float64(high), whole: true}
	for _, unit := range units {
		s.units[unit] = 1
	}
	return s.integers(Traits{Form: countForm(s.low, s.high)})
}

var sizes = scale{noun: "a whole number of bytes", remedy: "give a size from 1B to 100MB", low: 1, high: 100e6, whole: true, units: map[string]int64{
	"b": 1, "byte": 1, "bytes": 1,
	"k": 1e3, "kb": 1e3, "kib": 1 << 10,
	"m": 1e6, "mb": 1e6, "mib": 1 << 20,
	"g": 1e9, "gb": 1e9, "gib": 1 << 30,
}}

// Size is in bytes.
var Size = sizes.integers(sizes.fractions(`((k|m|g)i?)?b?|bytes?`).Traits)

const perSecond = `(rps|hz|(r|req|requests)?\s*(/|per\s)\s*(s|sec|second))`

// Rate is in requests a second.
var Rate = scale{remedy: "give 0.01 to 100000 requests a second, as in 300/s", suffix: regexp.MustCompile(`(?i)` + perSecond + `$`), low: 0.01, high: 100_000}.fractions(perSecond + "?")

// Packets is a mean number of them.
var Packets = scale{remedy: "give 1 to 1000 packets", units: map[string]int64{"packet": 1, "packets": 1}, low: 1, high: 1000}.fractions(`(packets?)?`)

// Bandwidth is in whole bits a second.
var Bandwidth = Kind[float64]{
	bandwidth, func(rate float64) string { return decimal(big.NewRat(int64(rate), 1e6)) },
	Traits{Form: TextForm(numberPattern + `(k|m|g)?(bits?(/s|/sec|ps)?|bps|b/s)|unlimited`), Unit: "Mbit", Fractional: true},
}

var (
	bitRates = scale{
		remedy: "give 1kbit to 100Gbit", suffix: regexp.MustCompile(`((?i:bits?(/s|/sec|ps)?)|b(?i:ps|/s))$`),
		units: map[string]int64{"k": 1e3, "m": 1e6, "g": 1e9}, low: 1e3, high: 100e9,
	}
	byteRate = regexp.MustCompile(`(?:B|(?i:bytes?))(?i:ps|/s|/sec)?$`)
)

func bandwidth(text string) (float64, error) {
	switch {
	case strings.EqualFold(text, "unlimited"):
		return 0, nil
	case bitRates.suffix.MatchString(text):
		rate, err := bitRates.parse(text)
		return math.Round(rate), err
	case byteRate.MatchString(text):
		return 0, fmt.Errorf("%s may be bytes or bits a second; write bits, as in 10Mbit or 500kbit", Quote(text))
	}
	return 0, fmt.Errorf("%s is not a bandwidth; give it with its unit, as in 10Mbit or 500kbit", Quote(text))
}

// Percent is a percentage, held as a fraction. Only zero may go without its sign.
var Percent = Kind[float64]{fraction, percent, Traits{Form: numberForm("number", 0, 0, `%|pct|percent`).Or(zeroPattern), Unit: "%", Fractional: true}}

var hundred = big.NewRat(100, 1)

func fraction(text string) (float64, error) {
	number, unit, err := Quantity(text, "write a value such as 0.5%")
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
		return 0, fmt.Errorf("%s has an unknown unit; write a percentage such as 0.5%%", Quote(text))
	case number.Cmp(hundred) > 0:
		return 0, fmt.Errorf("%s is out of range; give 0%% to 100%%", Quote(text))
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

// Seed is any 64 bits.
var Seed = Kind[uint64]{seed, func(n uint64) string { return strconv.FormatUint(n, 10) }, Traits{Form: countForm(0, math.Inf(1)).Or(`0(x|o|b)[\dA-Fa-f_]+`)}}

func seed(text string) (uint64, error) {
	// Base 0 alone would read a leading zero as octal.
	if value, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, 64); err == nil {
		return value, nil
	}
	value, err := strconv.ParseUint(text, 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a seed; give a whole number from 0 to 2^64-1", Quote(text))
	}
	return value, nil
}
