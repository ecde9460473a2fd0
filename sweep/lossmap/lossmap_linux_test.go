package lossmap

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/sweep"
	"github.com/pqlab/pqlab/sweep/internal/sweeptest"
)

var check = sweeptest.Check

func TestEveryPairIsTriedBeforeAnyIsRepeated(t *testing.T) {
	seen := map[[2]int]bool{}
	for _, trial := range multipleLosses(rand.New(rand.NewPCG(1, 1)), 2, 10, 45) {
		if pair := [2]int(trial.Lose); pair[0] >= 1 && pair[0] < pair[1] && pair[1] <= 10 {
			seen[pair] = true
		}
	}
	if len(seen) != 45 {
		t.Errorf("%d distinct pairs of 45", len(seen))
	}
}

func TestALossMapNamesEachPacketAndPredictsTheSYNs(t *testing.T) {
	need.Root(t)
	stacktest.OpenSSL(t)
	defer func(full []int) { multipleTrials = full }(multipleTrials)
	multipleTrials = []int{120, 30}
	plan, err := sweep.NewPlan(sweeptest.Grid(t, "stack: openssl-3.5.0\ntls: classical\nrtt: 20ms\nloss: [0.5%, 2%]\nrequests: 4\nwarmup: 0\nremeasure: 0"), nil)
	check(t, err)
	options := sweep.Options{Out: filepath.Join(t.TempDir(), "out")}
	check(t, Make(t.Context(), plan, options, ""))
	check(t, plan.Run(t.Context(), options))
	var log strings.Builder
	options.Log = &log
	if check(t, Make(t.Context(), plan, options, "")); !strings.Contains(log.String(), "already holds every map") {
		t.Errorf("the map was made again: %s", &log)
	}
	merged := filepath.Join(t.TempDir(), "merged")
	if verdict, err := archive.Merge(t.Context(), merged, options.Out); err != nil || !verdict.Intact() {
		t.Fatalf("%+v: %v", verdict, err)
	}

	study, err := analysis.Load(merged)
	check(t, err)
	var out bytes.Buffer
	check(t, study.WriteMaps(&out, "json", analysis.MapQuery{BudgetMS: 900}))
	type packet struct{ Drop, Message, Recovery string }
	var got struct {
		Packets     []packet
		Predictions []struct {
			Figure    string
			Loss      float64 `json:"loss_pct"`
			Predicted float64
		}
		Budgets []struct{ Answer string }
	}
	check(t, json.Unmarshal(out.Bytes(), &got))
	for _, want := range []packet{
		{"syn", "", "timeout"}, {"synack", "", "timeout"}, {"client-ack:0", "", ""},
		{"client-data:1", "ClientHello", "tail-loss probe"}, {"client-data:2", "ChangeCipherSpec, Finished", "fast retransmit"},
	} {
		if !slices.Contains(got.Packets, want) {
			t.Errorf("no packet %+v in %+v", want, got.Packets)
		}
	}
	var checked int
	for _, p := range got.Predictions {
		if want := p.Loss * (2 - p.Loss/100); p.Figure == "one_second_pct" {
			if checked++; math.Abs(p.Predicted-want) > want/3 {
				t.Errorf("at %v%% loss the 1 s class is %v%%, far from %v%%", p.Loss, p.Predicted, want)
			}
		}
	}
	if checked != 2 || len(got.Budgets) != 1 {
		t.Errorf("%d loss rates and %d budgets", checked, len(got.Budgets))
	}

	out.Reset()
	check(t, study.WriteReport(&out))
	for _, want := range []string{"The cost of losing each packet", "The predicted tail over the measured one", "predicted figures agree"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}

func TestTrialsGoWhereTheTimeIsUncertainAndWeightsMakeUpForIt(t *testing.T) {
	known := singles{0: {150, 150}, 1: {1150, 1180, 1160, 1175, 1155, 1190}, 2: slices.Repeat([]float64{200}, 6), 3: slices.Repeat([]float64{150}, 6)}
	counts := map[int]int{}
	for _, trial := range known.lacking(4, firstRepeats) {
		counts[trial.Lose[0]]++
	}
	if want := map[int]int{1: mostRepeats - 6, 4: firstRepeats}; !maps.Equal(counts, want) {
		t.Errorf("further trials of each place: %v", counts)
	}
	if onTheEdge := (singles{0: {300}, 1: slices.Repeat([]float64{400.2}, 6)}).lacking(1, firstRepeats); len(onTheEdge) != mostRepeats-6 {
		t.Errorf("a loss that costs the 100 ms at which the tail begins gets %d more trials", len(onTheEdge))
	}
	weights, kept := map[int]float64{}, known.thinned(multipleLosses(rand.New(rand.NewPCG(1, 1)), 2, 4, 36))
	for _, trial := range kept {
		weights[trial.Lose[0]] += trial.Weight
	}
	if want := map[int]float64{1: 18, 2: 12, 3: 6}; len(kept) != 18+6+2 || !maps.Equal(weights, want) {
		t.Errorf("%d pairs weigh %v", len(kept), weights)
	}
}
