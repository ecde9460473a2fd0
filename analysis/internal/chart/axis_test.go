package chart

import (
	"math"
	"math/rand/v2"
	"testing"
)

// A value beyond its axis would be drawn at the edge, and read as another.
func TestAxesHoldTheirValuesAndCanBeRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		least := math.Pow(10, 8*random.Float64()-3)
		most := least * math.Pow(10, 5*math.Pow(random.Float64(), 4))
		for _, a := range []Axis{Linear("", least, math.NaN(), most), Counts("", most), Log("", least, 0, math.NaN(), most)} {
			labels := 0
			for _, tick := range a.ticks {
				if tick.label != "" {
					labels++
				}
			}
			if a.from > least || a.to < most*0.999999 || a.log && a.from <= 0 || labels < 2 || labels > 11 {
				t.Fatalf("values from %g to %g got %+v", least, most, a)
			}
		}
	}
}
