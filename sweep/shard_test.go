package sweep

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
)

func TestShardsKeepCellsWholeAndShareTheTime(t *testing.T) {
	t.Parallel()
	plan := load(t, "paper.yaml", nil)
	slice := load(t, "paper.yaml", []string{"rtt=50ms"})
	serial := *plan.Grid
	serial.Lanes = 1
	for _, total := range []int{1, 2, 3, 8, 200} {
		owners, profiles, selected := map[string]int{}, 0, 0
		var seconds []float64
		for index := 1; index <= total; index++ {
			part, _ := plan.Shard(Shard{index, total})
			seconds = append(seconds, 0)
			for _, p := range part.Profiles {
				if owner, taken := owners[p.Cell()]; taken && owner != index {
					t.Fatalf("%s is in shards %d and %d of %d", p.Cell(), owner, index, total)
				}
				owners[p.Cell()] = index
				seconds[index-1] += new(engine.Costs).Duration(&serial, []grid.Profile{p}).Seconds()
				profiles++
			}
			part, _ = slice.Shard(Shard{index, total})
			for _, p := range part.Profiles {
				if owners[p.Cell()] != index {
					t.Fatalf("--only moved %s to shard %d/%d", p.ID, index, total)
				}
				selected++
			}
		}
		if profiles != len(plan.Profiles) || selected != len(slice.Profiles) {
			t.Errorf("%d shards have %d and %d profiles, want %d and %d", total, profiles, selected, len(plan.Profiles), len(slice.Profiles))
		}
		if spread := slices.Max(seconds) / slices.Min(seconds); total <= 8 && spread > 1.15 {
			t.Errorf("the longest of %d shards is expected to take %.2f times the shortest", total, spread)
		}
	}
}

// Shards measured by different releases must still fit together.
func TestTheSplitNeverChanges(t *testing.T) {
	plan := planOf(t, "tls: hybrid\nrtt: [10ms, 50ms, 200ms]\nloss: [0%, 5%]")
	owners := splitCells(plan.Profiles, 3)
	var got []string
	for _, p := range plan.Profiles {
		got = append(got, fmt.Sprint(shardWeight(p), ":", owners[p.Cell()]))
	}
	slices.Sort(got)
	if want := []string{"187000:3", "203000:3", "367000:3", "47000:2", "712000:2", "982000:1"}; !slices.Equal(got, want) {
		t.Errorf("weights and shards are %v, want %v", got, want)
	}
}

func TestParseShard(t *testing.T) {
	array := func(id, lowest, highest, step, tasks int) map[string]string {
		env := map[string]string{}
		for name, n := range map[string]int{"ID": id, "MIN": lowest, "MAX": highest, "STEP": step, "COUNT": tasks} {
			env["SLURM_ARRAY_TASK_"+name] = fmt.Sprint(n)
		}
		return env
	}
	for _, c := range []struct {
		text          string
		env           map[string]string
		want, refusal string
	}{
		{"2/8", array(5, 1, 8, 1, 8), "2/8", ""},
		{"0/8", nil, "", "use 1/8 to 8/8"},
		{"9/8", nil, "", "use 1/8 to 8/8"},
		{"1/0", nil, "", "at least one"},
		{"", nil, "", "write I/N"},
		{"3", nil, "", "write I/N"},
		{"1/2/3", nil, "", "write I/N"},
		{"auto", nil, "", "sudo"},
		{"auto/4", nil, "", "sudo"},
		{"auto", map[string]string{slurmTask: "1"}, "", "TASK_MIN is not set"},
		{"auto", array(0, 0, 3, 1, 4), "1/4", ""},
		{"auto", array(4, 1, 4, 1, 4), "4/4", ""},
		{"auto", array(4, 1, 7, 3, 3), "2/3", ""},
		{"auto", array(2, 1, 7, 1, 3), "", "not in a range"},
		{"auto", array(3, 3, 3, 1, 1), "", "auto/N"},
		{"auto/8", array(3, 3, 3, 1, 1), "3/8", ""},
		{"auto/8", array(7, 2, 7, 1, 3), "7/8", ""},
		{"auto/8", array(3, 0, 7, 1, 8), "", "--array=1-8"},
		{"auto/8", array(9, 1, 9, 1, 9), "", "--array=1-8"},
		{"auto", map[string]string{kubernetesIndex: "0"}, "", "completions"},
		{"auto/4", map[string]string{kubernetesIndex: "0"}, "1/4", ""},
		{"auto/4", map[string]string{kubernetesIndex: "4"}, "", "completions"},
		{"auto/4", map[string]string{kubernetesIndex: "-1"}, "", "no task number"},
	} {
		got, err := ParseShard(c.text, func(name string) string { return c.env[name] })
		if got.String() != c.want || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%q with %v: got %q, %v; want %q, %q", c.text, c.env, got, err, c.want, c.refusal)
		}
	}
}
