// Package preflight gets profiles ready to run, proves that they can, and says what this machine lacks.
package preflight

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
)

// DescribeStacks writes a line on each stack that profiles need. It installs nothing.
func DescribeStacks(w io.Writer, profiles []grid.Profile) {
	for _, name := range addStacks(nil, profiles) {
		state := "ready"
		if _, err := stack.Find(name); installable(err) {
			state = "the sweep will install it"
		} else if err != nil {
			state = strings.TrimPrefix(err.Error(), "stack "+name+": ")
		}
		fmt.Fprintf(w, "stack %s: %s\n", name, state)
	}
}

func addStacks(names []string, profiles []grid.Profile) []string {
	for i := range profiles {
		for _, name := range stacksOf(&profiles[i]) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// stacksOf names a profile's server stack, then its client's.
func stacksOf(p *grid.Profile) [2]string {
	if p.ClientStack == "same" {
		return [2]string{p.Stack, p.Stack}
	}
	return [2]string{p.Stack, p.ClientStack}
}

func installable(err error) bool {
	missing, ok := errors.AsType[*endpoint.MissingError](err)
	return ok && missing.Installable
}
