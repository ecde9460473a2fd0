package sweep

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/internal/words"
)

const (
	slurmTask       = "SLURM_ARRAY_TASK_ID"
	kubernetesIndex = "JOB_COMPLETION_INDEX"
)

// ParseShard reads the value of --shard: I/N, or auto or auto/N, which take the
// rest from a scheduler's variables through getenv.
func ParseShard(text string, getenv func(string) string) (Shard, error) {
	if text == "auto" {
		return wholeSlurmArray(getenv)
	}
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	total, totalErr := strconv.Atoi(second)
	switch {
	case totalErr != nil || indexErr != nil && first != "auto":
		return Shard{}, errors.New("write I/N, such as 2/8, or auto or auto/N under a scheduler")
	case total < 1:
		return Shard{}, errors.New("there must be at least one shard; write I/N, such as 2/8")
	case first == "auto":
		return scheduledShard(total, getenv)
	case index < 1 || index > total:
		return Shard{}, fmt.Errorf("shards count from 1; use 1/%d to %[1]d/%[1]d", total)
	}
	return Shard{index, total}, nil
}

// wholeSlurmArray makes one shard of each task of an evenly spaced array.
func wholeSlurmArray(getenv func(string) string) (Shard, error) {
	if getenv(slurmTask) == "" {
		if getenv(kubernetesIndex) != "" {
			return Shard{}, errors.New("a Kubernetes Job does not tell its pods how many there are; write auto/N, where N is its completions")
		}
		return Shard{}, unscheduled(slurmTask + " is not set")
	}
	var id, lowest, highest, step, tasks int
	for i, into := range []*int{&id, &lowest, &highest, &step, &tasks} {
		var err error
		if *into, err = variable("SLURM_ARRAY_TASK_"+[]string{"ID", "MIN", "MAX", "STEP", "COUNT"}[i], getenv); err != nil {
			return Shard{}, err
		}
	}
	const remedy = "write auto/N, which takes each task's ID as its shard of N"
	switch {
	case tasks == 1:
		// Most likely a failed task submitted again, which must not measure the whole grid.
		return Shard{}, errors.New("an array of one task does not say how many shards there are; " + remedy)
	case step == 0 || highest-lowest != (tasks-1)*step || id < lowest || id > highest || (id-lowest)%step != 0:
		return Shard{}, fmt.Errorf("task %d of %d from %d to %d is not in a range with step %d; submit --array=1-N, or %s", id, tasks, lowest, highest, step, remedy)
	}
	return Shard{(id-lowest)/step + 1, tasks}, nil
}

// scheduledShard takes only the index from the scheduler, so that a task gets
// the same shard whichever others are submitted with it.
func scheduledShard(total int, getenv func(string) string) (Shard, error) {
	switch {
	case getenv(slurmTask) != "":
		id, err := variable(slurmTask, getenv)
		if err != nil {
			return Shard{}, err
		}
		// Every task of an array from 0 is refused, or the last shard would go unmeasured.
		if id < 1 || id > total || getenv("SLURM_ARRAY_TASK_MIN") == "0" {
			return Shard{}, fmt.Errorf("a task's ID is its shard, and this array goes outside 1 to %d; submit --array=1-%[1]d, or some of those tasks", total)
		}
		return Shard{id, total}, nil
	case getenv(kubernetesIndex) != "":
		index, err := variable(kubernetesIndex, getenv)
		if err != nil {
			return Shard{}, err
		}
		if index >= total {
			return Shard{}, fmt.Errorf("%s is %d, past the last of %s; make N the Job's completions", kubernetesIndex, index, words.Count(total, "shard"))
		}
		return Shard{index + 1, total}, nil
	}
	return Shard{}, unscheduled("neither " + slurmTask + " nor " + kubernetesIndex + " is set")
}

func variable(name string, getenv func(string) string) (int, error) {
	text := getenv(name)
	if text == "" {
		return 0, unscheduled(name + " is not set")
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is no task number; correct it, or write I/N", name, text)
	}
	return int(n), nil
}

func unscheduled(cause string) error {
	return fmt.Errorf("%s; sudo drops a scheduler's variables, so use sudo --preserve-env, or write I/N", cause)
}
