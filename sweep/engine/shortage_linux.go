package engine

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A run needs some descriptors of its own, and each lane about 27, or a few more while it starts a client.
const runDescriptors, laneDescriptors = 64, 32

const raiseDescriptors = "raise the limit, as with `sudo prlimit --nofile=65536 pqlab ...`"

// descriptorLimit is the hard limit in effect, since Go raises the soft one to it.
func descriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	// Go may stop one short.
	return int(min(limit.Cur+1, limit.Max, math.MaxInt32))
}

// lanesForDescriptors is how many lanes the open-file limit has room for.
func lanesForDescriptors() int { return max(descriptorLimit()-runDescriptors, 0) / laneDescriptors }

// CheckDescriptors fails if the open-file limit has room for no lane.
func CheckDescriptors() error {
	if lanesForDescriptors() > 0 {
		return nil
	}
	return fmt.Errorf("the limit of %d open files is too low, since one lane needs %d; %s", descriptorLimit(), runDescriptors+laneDescriptors, raiseDescriptors)
}

// ExplainShortage adds the remedy to an error that came of too few descriptors or a full temporary folder.
func ExplainShortage(err error, scratch string) error {
	if err == nil {
		return nil
	}
	// Some errors hold only a program's words, and one shortage often fails several steps.
	for line := range strings.Lines(err.Error()) {
		if strings.Contains(strings.ToLower(line), unix.EMFILE.Error()) {
			return fmt.Errorf("%s; %s", strings.TrimSpace(line), raiseDescriptors)
		}
	}
	if (errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)) && strings.Contains(err.Error(), scratch) {
		return fmt.Errorf("the disk that holds the temporary folder %s is full; free some space, or set TMPDIR to another folder", filepath.Dir(scratch))
	}
	return err
}
