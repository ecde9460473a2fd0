package audit

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/stats"
)

const (
	resamples = 200
	// A change must be so many standard errors, which keeps the chance of any false one among the measures near 1%.
	changeErrors, intervalErrors = 3.3, 1.96
	// fewestClients are needed to resample clients in place of their handshakes.
	fewestClients = 20
)

// Change is one measure before and after, with a 95% interval for the difference. Shares are in percent.
type Change struct {
	Measure    string                    `json:"measure"`
	Before     float64                   `json:"before"`
	After      float64                   `json:"after"`
	Difference float64                   `json:"difference"`
	Low        archive.Optional[float64] `json:"low"`
	High       archive.Optional[float64] `json:"high"`
	Changed    bool                      `json:"changed"`
	// ByMix says that other kinds of client explain more of the change than the same kinds faring otherwise.
	ByMix bool `json:"by_client_mix"`

	measure
}

// measure is a share of handshakes, or else a percentile of their time, or with neither their mean time.
type measure struct {
	name, title string
	is          func(*record) bool
	percentile  float64
}

func marked(c count) func(*record) bool { return func(r *record) bool { return r.marks.has(c) } }

var (
	// bySite are compared among the handshakes of each site, and byPath among those that also ended, on a like path.
	bySite = []measure{
		{name: "offered_post_quantum_pct", title: "offered post-quantum", is: marked(offered)},
		{name: "negotiated_post_quantum_pct", title: "negotiated post-quantum", is: marked(negotiated)},
		{name: "failed_pct", title: "failed", is: marked(failed)},
	}
	byPath = []measure{
		{name: "handshake_mean_ms", title: "mean handshake"},
		{name: "handshake_p50_ms", title: "median handshake", percentile: 0.5},
		{name: "handshake_p95_ms", title: "p95 handshake", percentile: 0.95},
		{name: "handshake_p99_ms", title: "p99 handshake", percentile: 0.99},
		{name: "hello_retry_pct", title: "sent a second hello", is: marked(retried)},
		{name: "congestion_window_pct", title: "waited for the congestion window", is: marked(waitedForWindow)},
		{name: "amplification_limit_pct", title: "waited for the amplification limit", is: marked(waitedForLimit)},
		{name: "lost_packet_pct", title: "lost a packet", is: func(r *record) bool { return r.lostPacket }},
	}
)

// matched is the records of the two sets whose stratum is in both, in order of time taken. The
// weights give the set before the same mix of strata as the set after.
type matched struct {
	records [2][]*record
	weights [2][]float64
	// strata numbers each record's stratum, and sizes counts each side's records in it.
	strata [2][]int
	sizes  [2][]float64
}

func match[K comparable](sets [2][]record, stratum func(*record) (K, bool)) (m matched) {
	sizes := [2]map[K]float64{{}, {}}
	for side := range sets {
		for i := range sets[side] {
			if key, ok := stratum(&sets[side][i]); ok {
				sizes[side][key]++
			}
		}
	}
	numbers := map[K]int{}
	for side := range sets {
		for i := range sets[side] {
			key, ok := stratum(&sets[side][i])
			if !ok || sizes[0][key] == 0 || sizes[1][key] == 0 {
				continue
			} else if _, seen := numbers[key]; !seen {
				numbers[key], m.sizes[0], m.sizes[1] = len(numbers), append(m.sizes[0], sizes[0][key]), append(m.sizes[1], sizes[1][key])
			}
			m.records[side], m.strata[side] = append(m.records[side], &sets[side][i]), append(m.strata[side], numbers[key])
			m.weights[side] = append(m.weights[side], sizes[1][key]/sizes[side][key])
		}
	}
	return m
}

func (m measure) of(records []*record, weights []float64) float64 {
	var total, part float64
	for i, weight := range weights {
		if total += weight; m.is != nil && m.is(records[i]) {
			part += 100 * weight
		} else if m.is == nil && m.percentile == 0 {
			part += float64(records[i].ms) * weight
		}
	}
	if m.percentile == 0 {
		return part / total
	}
	for i, weight := range weights {
		if part += weight; part >= m.percentile*total && weight > 0 {
			return float64(records[i].ms)
		}
	}
	return math.NaN()
}

// clusters numbers each record by its client, whose handshakes resemble one another, or else by itself.
func clusters(records []*record) (of []int, count int) {
	numbers := map[[2]uint32]int{}
	for _, r := range records {
		key := [2]uint32{r.client, r.kind}
		if _, seen := numbers[key]; !seen {
			numbers[key] = len(numbers)
		}
		of = append(of, numbers[key])
	}
	if len(numbers) >= fewestClients {
		return of, len(numbers)
	}
	for i := range of {
		of[i] = i
	}
	return of, len(of)
}

// variances resamples one side, and gives the variance of each measure.
func (m matched) variances(side int, measures []measure) []float64 {
	random, weights := rand.New(rand.NewPCG(3, uint64(side))), make([]float64, len(m.weights[side]))
	of, count := clusters(m.records[side])
	draws, times := make([][]float64, len(measures)), make([]float64, count)
	drawn := make([]float64, len(m.sizes[side]))
	for range resamples {
		clear(times)
		for range count {
			times[random.IntN(count)]++
		}
		clear(drawn)
		for i, stratum := range m.strata[side] {
			drawn[stratum] += times[of[i]]
		}
		for i, stratum := range m.strata[side] {
			// The mix of strata is given. But to hold a small one to its weight would hide its variance.
			if weights[i] = m.weights[side][i] * times[of[i]]; weights[i] > 0 && m.sizes[side][stratum] >= 10 {
				weights[i] *= m.sizes[side][stratum] / drawn[stratum]
			}
		}
		for i, one := range measures {
			draws[i] = append(draws[i], one.of(m.records[side], weights))
		}
	}
	return lists.Map(draws, func(values []float64) float64 { return stat.Variance(values, nil) })
}

// effective is how many equally weighted records one side is worth.
func (m matched) effective(side int) float64 {
	var sum, squares float64
	for _, weight := range m.weights[side] {
		sum, squares = sum+weight, squares+weight*weight
	}
	return sum * sum / squares
}

func (m matched) changes(measures []measure) (changes []Change) {
	if len(m.records[0]) == 0 {
		return nil
	}
	variances := [2][]float64{m.variances(0, measures), m.variances(1, measures)}
	for i, one := range measures {
		c := Change{Measure: one.name, measure: one, Before: one.of(m.records[0], m.weights[0]), After: one.of(m.records[1], m.weights[1])}
		c.Difference = c.After - c.Before
		// A change of time must also be more than the width of a band can make it.
		variance, least, enough := 0.0, max(0.1*c.Before, 1), true
		for side, value := range []float64{c.Before, c.After} {
			n := m.effective(side)
			if one.is != nil {
				// No hit at all would resample to no variance, so this floor adds a hit and a miss (Agresti and Caffo).
				share := (value/100*n + 1) / (n + 2)
				variance, least = variance+max(variances[side][i], 1e4*share*(1-share)/(n+2)), 0
			} else {
				variance, enough = variance+variances[side][i], enough && n >= float64(max(stats.SamplesToBound(cmp.Or(one.percentile, 0.9), 0.05), 10))
			}
		}
		if spread := math.Sqrt(variance); enough {
			c.Low, c.High = archive.Known(c.Difference-intervalErrors*spread), archive.Known(c.Difference+intervalErrors*spread)
			if one.is != nil {
				c.Low.Value, c.High.Value = max(c.Low.Value, -100), min(c.High.Value, 100)
			}
			c.Changed = math.Abs(c.Difference) > max(changeErrors*spread, least)
		}
		c.ByMix = c.Changed && one.is != nil && math.Abs(m.withinKinds(one)) < math.Abs(c.Difference)/2
		changes = append(changes, c)
	}
	return changes
}

// kindShares gives each kind's part of one side's handshakes, and the part that are both of that kind and hits.
func (m matched) kindShares(side int, is func(*record) bool) (all, hits map[uint32]float64) {
	all, hits = map[uint32]float64{}, map[uint32]float64{}
	for i, r := range m.records[side] {
		part := m.weights[side][i] / float64(len(m.records[1]))
		if all[r.kind] += part; is(r) {
			hits[r.kind] += part
		}
	}
	return all, hits
}

// withinKinds is the part of a share's change that comes from the same kinds of client faring otherwise (Kitagawa, 1955).
func (m matched) withinKinds(one measure) (points float64) {
	before, hitsBefore := m.kindShares(0, one.is)
	after, hitsAfter := m.kindShares(1, one.is)
	for kind, part := range after {
		if before[kind] > 0 {
			points += 100 * (part + before[kind]) / 2 * (hitsAfter[kind]/part - hitsBefore[kind]/before[kind])
		}
	}
	return points
}

// LockedOut is a kind of client that a site served before, and only refuses now.
type LockedOut struct {
	Client string `json:"client"`
	// Example is the address of one that was refused.
	Example         string `json:"example"`
	Server          string `json:"server"`
	CompletedBefore int    `json:"completed_before"`
	RefusedAfter    int    `json:"refused_after"`
}

// Comparison is what changed from the captures before.
type Comparison struct {
	Before *Counts `json:"totals_before"`
	// MatchedPct is the share of the handshakes after whose server name is in both sets. TimedPct is that of those with a like path too.
	MatchedPct float64     `json:"matched_pct"`
	TimedPct   float64     `json:"timed_pct"`
	Changes    []Change    `json:"changes"`
	LockedOut  []LockedOut `json:"locked_out"`
}

func compare(before, after *Set, names *names) *Comparison {
	sets := [2][]record{before.sample.records, after.sample.records}
	for _, records := range sets {
		slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.ms, b.ms) })
	}
	type sitePath struct {
		site
		path
	}
	sites := match(sets, func(r *record) (site, bool) { return r.site, true })
	paths := match(sets, func(r *record) (sitePath, bool) { return sitePath{r.site, r.path}, r.ms > 0 })
	c := &Comparison{Before: (*Counts)(&before.total), Changes: slices.Concat([]Change{}, sites.changes(bySite), paths.changes(byPath)), LockedOut: []LockedOut{}}
	c.MatchedPct, c.TimedPct = stats.Percent(len(sites.records[1]), max(len(sets[1]), 1)), stats.Percent(len(paths.records[1]), max(len(sets[1]), 1))
	var lost []visitor
	for who, now := range after.sample.visitors.values {
		// Where some were refused before, it must be unlikely that all are now by chance.
		if was := before.sample.visitors.values[who]; was != nil && who.kind > unreadKind && now.completed == 0 && now.refused > 0 &&
			math.Pow(float64(was.refused+1)/float64(was.completed+was.refused+2), float64(now.refused)) < 0.05 {
			lost = append(lost, who)
		}
	}
	refused := func(who visitor) int { return after.sample.visitors.values[who].refused }
	slices.SortFunc(lost, func(a, b visitor) int {
		return cmp.Or(refused(b)-refused(a), a.compare(b.site), cmp.Compare(a.kind, b.kind))
	})
	for _, who := range lost {
		c.LockedOut = append(c.LockedOut, LockedOut{after.kindWords(who.kind), names.spell("client", after.sample.visitors.values[who].example), names.site(who.site), before.sample.visitors.values[who].completed, refused(who)})
	}
	return c
}
