package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/scratch"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
)

// Finding is one answer about what this machine can run.
type Finding struct {
	Subject string
	// State is "yes", "no", "partly" or "unknown".
	State  string
	Detail string
}

// Examine finds out, by trying, what this machine can run. It installs nothing.
func Examine(ctx context.Context) (findings []Finding, err error) {
	privilege := lab.CheckPrivilege()
	findings = []Finding{examineLabs(privilege), examineNetem(), examineGovernor(), examineConda()}
	names, err := stack.List()
	if err != nil {
		return nil, err
	}
	paper, err := grid.Load("paper")
	if err != nil {
		return nil, err
	}
	for _, profile := range paper.Profiles {
		if !slices.Contains(names, profile.Stack) {
			names = append(names, profile.Stack)
		}
	}
	folder, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, folder.Remove()) }()
	checks := newPreflight(folder.Path, io.Discard)
	for _, name := range names {
		finding := Finding{"stack " + name, "unknown", "found; run doctor with sudo to try its handshakes"}
		if _, err := stack.Find(name); err != nil {
			finding.State, finding.Detail = "no", err.Error()
		} else if privilege == nil {
			if finding.State, finding.Detail, err = checks.examineStack(ctx, name); err != nil {
				return nil, err
			}
		}
		findings = append(findings, finding)
	}
	if len(checks.accounts) > 0 {
		findings = append(findings, Finding{"endpoints", "yes", "run as " + strings.Join(checks.accounts, "; or ")})
	}
	return findings, nil
}

func examineLabs(privilege error) Finding {
	err := privilege
	if err == nil {
		var trial *lab.Lab
		if trial, err = lab.New(lab.Config{Link: lab.Builtin}); err == nil {
			err = trial.Close()
		}
	}
	if err != nil {
		return Finding{"labs", "no", err.Error()}
	}
	return Finding{"labs", "yes", "namespaces, veth pairs and the builtin link work"}
}

func examineNetem() Finding {
	switch present, err := lab.HasNetem(); {
	case err != nil:
		return Finding{"netem", "unknown", "run doctor with sudo to find out"}
	case present:
		return Finding{"netem", "yes", "link: auto takes it"}
	}
	return Finding{"netem", "no", "link: auto takes the builtin link; for netem, try `sudo modprobe sch_netem`"}
}

func examineGovernor() Finding {
	switch governor := thisHost().Governor; governor {
	case "":
		return Finding{"steady CPU", "unknown", "this machine shows no frequency governor"}
	case "performance":
		return Finding{"steady CPU", "yes", "the governor is performance"}
	default:
		return Finding{"steady CPU", "no", "the governor is " + governor + "; for steadier times, run `sudo cpupower frequency-set -g performance`"}
	}
}

func examineConda() Finding {
	if path, ok := stack.CondaClient(); ok {
		return Finding{"stack install", "yes", "through " + path}
	}
	return Finding{"stack install", "no", "install micromamba, mamba or conda to get OpenSSL releases"}
}

// examineStack tries the paper's three configurations on a stack.
func (f *preflight) examineStack(ctx context.Context, name string) (state, detail string, err error) {
	g, err := grid.FromFlags("doctor", Override{Key: "stack", Value: name}, Override{Key: "tls", Value: "classical,hybrid,fullpqc"})
	if err != nil {
		return "", "", err
	}
	setups, gaps, err := f.prepareAll(ctx, g.Profiles, g.Timeout)
	var working []string
	for _, profile := range g.Profiles {
		if _, ok := setups[profile.ID]; ok {
			working = append(working, profile.TLS)
		}
	}
	switch {
	case len(gaps) == 0:
		return "yes", strings.Join(working, ", "), err
	case len(working) == 0:
		return "no", gaps[0].Reason + "; " + gaps[0].Remedy, err
	}
	return "partly", fmt.Sprintf("%s; %s; %s", strings.Join(working, ", "), gaps[0].Reason, gaps[0].Remedy), err
}
