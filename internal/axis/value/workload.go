package value

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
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
	var cpus []int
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
			cpus = append(cpus, cpu)
		}
		slices.Sort(cpus)
		cpus = slices.Compact(cpus)
	}
	return cpus, nil
}

func cpuColumn(cpus []int) string {
	var text string
	for i, cpu := range cpus {
		switch {
		case i == 0 || cpus[i-1] != cpu-1:
			text += "+" + strconv.Itoa(cpu)
		case i == len(cpus)-1 || cpus[i+1] != cpu+1:
			text += "-" + strconv.Itoa(cpu)
		}
	}
	return cmp.Or(strings.TrimPrefix(text, "+"), "any")
}
