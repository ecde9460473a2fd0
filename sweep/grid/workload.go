package grid

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// NoResponse is the Response of a profile that sends no request.
const NoResponse = -1

const (
	none        = "none"
	maxResponse = 100_000_000
	maxRate     = 100_000
	maxWorkers  = 10_000
	maxCPU      = 1023
	// maxLoadBatch keeps a batch under load within the client's ports.
	maxLoadBatch = 20_000
)

var sizeUnits = map[string]int64{
	"": 1, "b": 1, "byte": 1, "bytes": 1,
	"k": 1e3, "kb": 1e3, "kib": 1 << 10,
	"m": 1e6, "mb": 1e6, "mib": 1 << 20,
	"g": 1e9, "gb": 1e9, "gib": 1 << 30,
}

func responseSize(text string) (int, error) {
	const remedy = "give page, none, or a size from 1B to 100MB"
	switch strings.ToLower(text) {
	case "page":
		return 0, nil
	case none:
		return NoResponse, nil
	}
	number, unit, err := quantity(text, remedy)
	if err != nil {
		return 0, err
	}
	size, known := sizeUnits[unit]
	if !known {
		return 0, fmt.Errorf("%s has an unknown unit; %s", quote(text), remedy)
	}
	number.Mul(number, big.NewRat(size, 1))
	switch {
	case !number.IsInt():
		return 0, fmt.Errorf("%s is not a whole number of bytes; round it, or check the unit", quote(text))
	case number.Sign() == 0, number.Cmp(big.NewRat(maxResponse, 1)) > 0:
		return 0, fmt.Errorf("%s is out of range; %s", quote(text), remedy)
	}
	return int(number.Num().Int64()), nil
}

func responseColumn(size int) string {
	switch size {
	case 0:
		return "page"
	case NoResponse:
		return none
	}
	return strconv.Itoa(size)
}

var resumedMix = regexp.MustCompile(`(?i)^(.*?[\d%t])[ _-]*resumed$`)

// session reads a kind of session, or a mix of resumed and fresh ones.
func session(text string) (func(*Profile), error) {
	kind, share := "resumed", 1.0
	var err error
	if mix := resumedMix.FindStringSubmatch(text); mix != nil {
		if share, err = fraction(mix[1]); share == 0 {
			kind, share = "fresh", 1
		}
	} else if strings.EqualFold(noSeparators.Replace(text), "keepalive") {
		kind = "kept-alive"
	} else if kind, err = oneOf("fresh", "resumed", "0rtt", "kept-alive")(text); err != nil {
		err = fmt.Errorf("%w (a mix is written 80%% resumed)", err)
	}
	return func(p *Profile) { p.Session, p.ResumedShare = kind, share }, err
}

func sessionColumn(p Profile) string {
	if p.Session == "resumed" && p.ResumedShare < 1 {
		return percent(p.ResumedShare) + "% resumed"
	}
	return p.Session
}

var perSecond = regexp.MustCompile(`(?i) *(rps|hz|(r|req|requests)? *(/|per ) *(s|sec|second))$`)

func arrivalRate(text string) (float64, error) {
	if strings.EqualFold(text, none) {
		return 0, nil
	}
	bare := perSecond.ReplaceAllString(text, "")
	if err := refuseMarks(bare); err != nil {
		return 0, err
	}
	number, unit, err := quantity(bare, "")
	if err != nil || unit != "" {
		return 0, fmt.Errorf("%s is not a rate; give requests a second, such as 300/s, or none", quote(text))
	}
	rate, _ := number.Float64()
	if rate < 0.01 || rate > maxRate {
		return 0, fmt.Errorf("%s is out of range; give 0.01 to %d requests a second, or none", quote(text), maxRate)
	}
	return rate, nil
}

func rateColumn(rate float64) string {
	if rate == 0 {
		return none
	}
	return shortest(rate)
}

// cpuSet reads numbers and ranges joined by plus signs or, as taskset has them, commas.
func cpuSet(text string) ([]int, error) {
	if strings.EqualFold(text, "any") {
		return nil, nil
	}
	var chosen [maxCPU + 1]bool
	for part := range strings.SplitSeq(strings.ReplaceAll(text, ",", "+"), "+") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(strings.TrimSpace(from))
		last, errLast := strconv.Atoi(strings.TrimSpace(to))
		if errFirst != nil || errLast != nil || first > last || last > maxCPU {
			return nil, fmt.Errorf("%s is not a set of CPUs; give any, or numbers up to %d such as 0, 2-3 or 0+2", quote(text), maxCPU)
		}
		for cpu := first; cpu <= last; cpu++ {
			chosen[cpu] = true
		}
	}
	var cpus []int
	for cpu, in := range chosen {
		if in {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

func cpuColumn(cpus []int) string {
	if len(cpus) == 0 {
		return "any"
	}
	var parts []string
	for first := 0; first < len(cpus); {
		last := first
		for last+1 < len(cpus) && cpus[last+1] == cpus[last]+1 {
			last++
		}
		part := strconv.Itoa(cpus[first])
		if last > first {
			part += "-" + strconv.Itoa(cpus[last])
		}
		parts, first = append(parts, part), last+1
	}
	return strings.Join(parts, "+")
}
