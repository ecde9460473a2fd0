package analysis

import (
	"math"

	"github.com/pqlab/pqlab/internal/stats"
	"github.com/pqlab/pqlab/internal/table"
)

const (
	// falseAlarmRate is the chance that a check flags any profile of a sound study.
	falseAlarmRate = 0.001
	// The wire's round trip includes the hosts' own forwarding.
	rttToleranceMS    = 1.0
	rttToleranceShare = 0.02
)

// checks are the reasons to distrust a profile. alpha is the profile's share
// of falseAlarmRate.
var checks = []struct {
	name, meaning string
	fails         func(p *profile, alpha float64) bool
}{
	{"incomplete", "the profile has fewer requests than were planned; the same sweep resumes it.",
		func(p *profile, _ float64) bool { return p.requests < p.planned.Requests }},
	{"tap-missed", "a tap missed packets, so phases and segment counts may be wrong.",
		func(p *profile, _ float64) bool { return p.tapMissed > 0 }},
	{"server-restarted", "the server did not come free after a request, and was restarted.",
		func(p *profile, _ float64) bool { return p.restarts > 0 }},
	{"mixed-links", "the row pools requests from different links.",
		func(p *profile, _ float64) bool { return len(p.links) > 1 }},
	{"mixed-hosts", "the row pools requests from different hosts.",
		func(p *profile, _ float64) bool { return len(p.hosts) > 1 }},
	{"loss-mismatch", "the link's loss differs from loss_pct by more than chance; see measured_loss_pct.",
		func(p *profile, alpha float64) bool {
			asked := p.asked("loss_pct")
			return !math.IsNaN(asked) && !p.dropsChosen() && stats.RateDisagrees(p.linkDrops, p.linkPackets, asked/100, alpha)
		}},
	{"rtt-mismatch", "the round trip on the wire differs from rtt_ms; see wire_rtt_ms.",
		func(p *profile, alpha float64) bool {
			asked := p.asked("rtt_ms")
			return !math.IsNaN(asked) && stats.MedianDisagrees(p.wireRTT, asked, rttToleranceMS+rttToleranceShare*asked, alpha)
		}},
}

// flags returns each profile's flags, and all that occur.
func (s *Study) flags() (byProfile map[*profile][]table.Flag, occurring []table.Flag) {
	byProfile, occurring = map[*profile][]table.Flag{}, []table.Flag{}
	for _, check := range checks {
		flag, occurs := table.Flag{Name: check.name, Meaning: check.meaning}, false
		for _, p := range s.profiles {
			if check.fails(p, falseAlarmRate/float64(len(s.profiles))) {
				byProfile[p], occurs = append(byProfile[p], flag), true
			}
		}
		if occurs {
			occurring = append(occurring, flag)
		}
	}
	return byProfile, occurring
}
