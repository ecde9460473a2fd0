package value

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Sessions tell how a client's requests build on earlier ones.
type Sessions struct {
	// Session is fresh, resumed, 0rtt or kept-alive.
	Session string
	// ResumedShare is 1, except in a mix of resumed sessions and fresh ones.
	ResumedShare float64
}

// Session is a kind of session, or a mix of resumed and fresh ones.
var Session = Kind[Sessions]{sessions, sessionsColumn, Traits{
	Form: sessionKinds.Form.Or(spelled("keepalive")).Or(`[^,]*(\d|%|t)[-_ ]*resumed`, "80% resumed"), Fractional: true,
}}

var (
	sessionKinds = OneOf("fresh", "resumed", "0rtt", "kept-alive")
	resumedMix   = regexp.MustCompile(`(?i)^(.*?[\d%t])[ _-]*resumed$`)
)

func sessions(text string) (Sessions, error) {
	kind, share := "resumed", 1.0
	var err error
	if mix := resumedMix.FindStringSubmatch(text); mix != nil {
		if share, err = fraction(mix[1]); share == 0 {
			kind, share = "fresh", 1
		}
	} else if strings.EqualFold(noSeparators.Replace(text), "keepalive") {
		kind = "kept-alive"
	} else if kind, err = sessionKinds.Parse(text); err != nil {
		err = fmt.Errorf("%w (a mix is written 80%% resumed)", err)
	}
	return Sessions{kind, share}, err
}

func sessionsColumn(s Sessions) string {
	if s.Session == "resumed" && s.ResumedShare < 1 {
		return percent(s.ResumedShare) + "% resumed"
	}
	return s.Session
}

const maxCPU = 1023

// CPUs is a sorted set of them, and nil for any.
var CPUs = Kind[[]int]{cpuSet, cpuColumn, Traits{Form: countForm(0, maxCPU).Or(`[\d\s+-]+|any`, 0, "2-3", "any"), JoinsCommas: true}}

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
			return nil, fmt.Errorf("%s is not a set of CPUs; give any, or numbers up to %d such as 0, 2-3 or 0+2", Quote(text), maxCPU)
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
