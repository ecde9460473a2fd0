package main

import (
	"os/exec"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

const someCommit = "0123456789abcdef0123456789abcdef01234567"

// history is a project's life, oldest first.
var history = []struct{ module, described, want string }{
	{"v0.0.0-20260101000000-0123456789ab", "", "0.0.0~20260101000000.0123456789ab"},
	{"v1.0.0-rc.1", "v1.0.0-rc.1", "1.0.0~rc.1+0123456789ab"},
	{"v1.0.0-rc.1.0.20260101000000-0123456789ab", "v1.0.0-rc.1-3-g0123456", "1.0.0~rc.1.0.20260101000000.0123456789ab"},
	{"v1.0.0", "v1.0.0", "1.0.0+0123456789ab"},
	{"v1.0.1-0.20260101000000-0123456789ab", "v1.0.0-12-g0123456", "1.0.1~0.20260101000000.0123456789ab"},
	{"v1.0.1", "v1.0.1", "1.0.1+0123456789ab"},
}

func TestVersionIsTheSameFromACloneAndAnExport(t *testing.T) {
	for _, step := range history {
		cloned := source{module: step.module, commit: someCommit}.version()
		exported := exportedSource(someCommit + " 1767225600 " + step.described).version()
		if cloned != step.want || exported != step.want {
			t.Errorf("%s is %s from a clone and %s from an export, want %s", step.module, cloned, exported, step.want)
		}
	}
}

func TestVersionSaysWhatItDoesNotKnow(t *testing.T) {
	for want, built := range map[string]source{
		"1.0.0+0123456789ab+dirty": {module: "v1.0.0+dirty", commit: someCommit},
		"1.0.0":                    {module: "v1.0.0"},
		"0~unknown":                exportedSource("$Format:%H %ct$"),
	} {
		if got := built.version(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestVersionRisesForDpkg(t *testing.T) {
	dpkg := need.Tool(t, "dpkg")
	before := source{}.version()
	for _, step := range history {
		for _, suffix := range []string{"", "+dirty"} {
			next := source{module: step.module + suffix, commit: someCommit}.version()
			// dpkg only warns of bad syntax.
			if out, err := exec.Command(dpkg, "--compare-versions", before, "lt", next).CombinedOutput(); err != nil || len(out) > 0 {
				t.Errorf("%s does not come before %s: %v %s", before, next, err, out)
			}
			before = next
		}
	}
}
