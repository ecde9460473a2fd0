package study

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pqlab/pqlab/archive"
)

func lossyProfile(lossPct float64, classes map[string]int) *Profile {
	p := &Profile{Classes: classes, Planned: archive.Profile{Axes: map[string]string{"loss_pct": fmt.Sprint(lossPct), "rtt_ms": "50"}}}
	for _, count := range classes {
		p.Requests += count
	}
	return p
}

func TestVerdictByTiming(t *testing.T) {
	for name, c := range map[string]struct {
		lossPct                   float64
		none, one, longer, failed int
		want                      string
	}{
		"the paper's lowest share at 2%":  {2, 46000, 1805, 177, 18, VerdictAgrees},
		"second losses move a fifth out":  {2, 960400, 31680, 7920, 0, VerdictAgrees},
		"loss in one direction only":      {2, 47040, 960, 0, 0, VerdictLower},
		"all late, but not by one second": {2, 46100, 0, 1900, 0, VerdictLower},
		"twice the loss":                  {1, 46100, 1900, 0, 0, VerdictHigher},
		"a stall without loss":            {0, 999, 1, 0, 0, VerdictHigher},
		"two losses expected":             {0.1, 998, 2, 0, 0, VerdictTooFew},
		"only failures":                   {2, 0, 0, 0, 1000, VerdictTooFew},
	} {
		p := lossyProfile(c.lossPct, map[string]int{ClassNone: c.none, ClassOneSecond: c.one, ClassLonger: c.longer, ClassFailed: c.failed})
		if got := JudgeSYNLoss([][]*Profile{{p}})[0]; got.Verdict != c.want || got.Basis != BasisTiming {
			t.Errorf("%s: %s by %s, want %s", name, got.Verdict, got.Basis, c.want)
		}
	}
}

func TestManySoundProfilesRaiseNoAlarm(t *testing.T) {
	const studies = 200
	lost, alarms := distuv.Binomial{N: 1000, P: 0.0396, Src: rand.NewPCG(1, 2)}, 0
	for range studies {
		var pools [][]*Profile
		for range 100 {
			p := lossyProfile(2, map[string]int{ClassNone: 1000})
			p.synSeen, p.synSeenLost = 1000, int(lost.Rand())
			pools = append(pools, []*Profile{p})
		}
		for _, test := range JudgeSYNLoss(pools) {
			if test.Verdict != VerdictAgrees || test.Basis != BasisPackets {
				alarms++
			}
		}
	}
	if alarms > 3*verdictErrorRate*studies {
		t.Errorf("%d alarms in %d sound studies", alarms, studies)
	}
}
