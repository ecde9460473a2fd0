package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
)

// finding is one answer about what this machine can run. Its state is "yes", "no", "partly" or "unknown".
type finding struct{ subject, state, detail string }

// Doctor finds out, by trying, what this machine can run, and writes that. It installs nothing.
func Doctor(ctx context.Context, w io.Writer) (err error) {
	privilege := lab.CheckPrivilege()
	findings := []finding{examineLabs(privilege), examineNetem(), examineGovernor(), examineConda()}
	installed, listErr := stack.List()
	paper, err := grid.Load("paper")
	if err = cmp.Or(listErr, err); err != nil {
		return err
	}
	f, err := New(paper, io.Discard)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Remove()) }()
	for _, name := range addStacks(slices.Clone(installed), paper.Profiles) {
		found := finding{"stack " + name, "unknown", "found; run doctor with sudo to try its handshakes"}
		if _, err := stack.Find(name); err != nil {
			found.state, found.detail = "no", err.Error()
		} else if privilege == nil {
			if found.state, found.detail, err = f.examineStack(ctx, name); err != nil {
				return err
			}
		}
		findings = append(findings, found)
	}
	if len(f.accounts) > 0 {
		findings = append(findings, finding{"endpoints", "yes", "run as " + strings.Join(f.accounts, "; or ")})
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, found := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", found.subject, found.state, found.detail)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return f.writeSupportMatrix(ctx, w, installed)
}

// TryLab builds a lab and frees it.
func TryLab() error {
	trial, err := lab.New(lab.Config{Link: lab.Builtin})
	if err != nil {
		return err
	}
	return trial.Close()
}

func examineLabs(err error) finding {
	if err == nil {
		err = TryLab()
	}
	if err != nil {
		return finding{"labs", "no", err.Error()}
	}
	return finding{"labs", "yes", "namespaces, veth pairs and the builtin link work"}
}

func examineNetem() finding {
	switch present, err := lab.HasNetem(); {
	case err != nil:
		return finding{"netem", "unknown", "run doctor with sudo to find out"}
	case present:
		return finding{"netem", "yes", "link: auto takes it"}
	}
	return finding{"netem", "no", "link: auto takes the builtin link; for netem, try `sudo modprobe sch_netem`"}
}

func examineGovernor() finding {
	switch governor := thisHost().Governor; governor {
	case "":
		return finding{"steady CPU", "unknown", "this machine shows no frequency governor"}
	case "performance":
		return finding{"steady CPU", "yes", "the governor is performance"}
	default:
		return finding{"steady CPU", "no", "the governor is " + governor + "; for steadier times, run `sudo cpupower frequency-set -g performance`"}
	}
}

func examineConda() finding {
	if path, ok := stack.CondaClient(); ok {
		return finding{"stack install", "yes", "through " + path}
	}
	return finding{"stack install", "no", "install micromamba, mamba or conda to get OpenSSL releases"}
}

// examineStack tries the paper's three configurations on a stack.
func (f *Checks) examineStack(ctx context.Context, name string) (state, detail string, err error) {
	g, err := grid.FromFlags("doctor", grid.Override{Key: "stack", Value: name}, grid.Override{Key: "tls", Value: "classical,hybrid,fullpqc"})
	if err != nil {
		return "", "", err
	}
	setups, gaps, err := f.PrepareAll(ctx, g.Profiles)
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
