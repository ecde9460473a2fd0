package pace

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const cost = 10 * time.Millisecond

func TestStartsFollowTheFreeCPUAndBackOff(t *testing.T) {
	free, now := 2.0, time.Now().Add(time.Hour)
	p := New(func() float64 { return free })
	expect := func(when string, cores float64) {
		t.Helper()
		first := p.Book(now, cost, 0)
		got, want := p.Book(now, cost, 0).Sub(first), time.Duration(float64(cost)/cores)
		if (got - want).Abs() > time.Microsecond {
			t.Errorf("%s: starts are %v apart, want %v", when, got, want)
		}
	}
	expect("idle", 2)
	free = 1
	expect("beside a hog", 1)
	for i := range 5 * round {
		p.reportAt(now, i%round < mostHeldUp)
	}
	expect("with a few requests held up", 1)
	for range round {
		p.reportAt(now, true)
	}
	expect("after one pause that held up many", backOff)
	now = now.Add(recoveryTime)
	expect("after a quiet while", 1)
	free = 0
	expect("with nothing free", leastCores)
}

func TestTheBusiestMomentsStayApartAndNoTimeIsWasted(t *testing.T) {
	const requests = 500
	now, random := time.Now().Add(time.Hour), rand.New(rand.NewPCG(1, 2))
	p := New(func() float64 { return 1 })
	var moments []time.Time
	for range requests {
		lead := time.Duration(random.IntN(150)) * time.Millisecond
		start := p.Book(now, cost, lead)
		if start.Before(now) {
			t.Fatalf("a start lies %v in the past", now.Sub(start))
		}
		moments = append(moments, start.Add(lead))
	}
	slices.SortFunc(moments, time.Time.Compare)
	for i := 1; i < requests; i++ {
		if gap := moments[i].Sub(moments[i-1]); gap < cost/2 {
			t.Errorf("two are %v apart", gap)
		}
	}
	if span := moments[requests-1].Sub(now); span < (requests-1)*cost || span > (requests+5)*cost {
		t.Errorf("they take %v", span)
	}
}
