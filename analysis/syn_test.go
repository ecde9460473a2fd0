package analysis

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pqlab/pqlab/archive"
)

func lossyProfile(lossPct float64, classes map[string]int) *profile {
	p := &profile{classes: classes, planned: archive.Profile{Axes: map[string]string{"loss_pct": fmt.Sprint(lossPct), "rtt_ms": "50"}}}
	for _, count := range classes {
		p.requests += count
	}
	return p
}

func TestVerdictByTiming(t *testing.T) {
	for name, c := range map[string]struct {
		lossPct                   float64
		none, one, longer, failed int
		want                      string
	}{
		"the paper's lowest share at 2%":  {2, 46000, 1805, 177, 18, verdictAgrees},
		"second losses move a fifth out":  {2, 960400, 31680, 7920, 0, verdictAgrees},
		"loss in one direction only":      {2, 47040, 960, 0, 0, verdictLower},
		"all late, but not by one second": {2, 46100, 0, 1900, 0, verdictLower},
		"twice the loss":                  {1, 46100, 1900, 0, 0, verdictHigher},
		"a stall without loss":            {0, 999, 1, 0, 0, verdictHigher},
		"two losses expected":             {0.1, 998, 2, 0, 0, verdictTooFew},
		"only failures":                   {2, 0, 0, 0, 1000, verdictTooFew},
	} {
		p := lossyProfile(c.lossPct, map[string]int{classNone: c.none, classOneSecond: c.one, classLonger: c.longer, classFailed: c.failed})
		if got := testSYNLoss([][]*profile{{p}})[0]; got.verdict != c.want || got.basis != basisTiming {
			t.Errorf("%s: %s by %s, want %s", name, got.verdict, got.basis, c.want)
		}
	}
}

func TestManySoundProfilesRaiseNoAlarm(t *testing.T) {
	const studies = 200
	lost, alarms := distuv.Binomial{N: 1000, P: 0.0396, Src: rand.NewPCG(1, 2)}, 0
	for range studies {
		var pools [][]*profile
		for range 100 {
			p := lossyProfile(2, map[string]int{classNone: 1000})
			p.synSeen, p.synSeenLost = 1000, int(lost.Rand())
			pools = append(pools, []*profile{p})
		}
		for _, test := range testSYNLoss(pools) {
			if test.verdict != verdictAgrees || test.basis != basisPackets {
				alarms++
			}
		}
	}
	if alarms > 3*verdictErrorRate*studies {
		t.Errorf("%d alarms in %d sound studies", alarms, studies)
	}
}
