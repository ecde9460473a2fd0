package archive

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/internal/axis"
)

// Size is a number of requests, and of the batches that hold them.
type Size struct {
	Requests int `json:"requests"`
	Batches  int `json:"batches"`
}

// Stages lists the sizes that a profile has been planned at, the present one last.
func (p Profile) Stages() []Size { return append(slices.Clip(p.Earlier), Size{p.Requests, p.Batches}) }

// grewInto reports whether every batch of p holds the same requests in later.
func (p Profile) grewInto(later Profile) bool {
	was, now := p.Stages(), later.Stages()
	return len(was) <= len(now) && slices.Equal(was, now[:len(was)])
}

// grownTo adds batches no larger than wanted's, so that those already planned stay as they are.
func (p Profile) grownTo(wanted Profile) Profile {
	if p.grewInto(wanted) {
		return wanted
	}
	if added := wanted.Requests - p.Requests; added > 0 {
		size := (wanted.Requests + wanted.Batches - 1) / wanted.Batches
		p.Earlier, p.Requests, p.Batches = p.Stages(), wanted.Requests, p.Batches+(added+size-1)/size
	}
	wanted.Earlier, wanted.Requests, wanted.Batches = p.Earlier, p.Requests, p.Batches
	return wanted
}

// join returns the plan that an archive has once a grid has run into it, and whether
// that is more than it had. It returns the differences in its place if the grid
// would change what stored rows mean, or has only some of them and others besides.
func join(archived, requested Manifest) (plan Manifest, grows bool, _ []difference) {
	if requested.PairedByDefault && archived.Settings[pairedKey] == "" {
		requested = requested.unpaired()
	}
	found := differences(archived, requested)
	if slices.ContainsFunc(found, changesRows) {
		return archived, false, found
	}
	was, now := archived.profilesByID(), requested.profilesByID()
	var gains, loses bool
	plan = requested
	plan.Profiles = slices.Clone(requested.Profiles)
	for i, p := range plan.Profiles {
		before, known := was[p.ID]
		if gains = gains || !known || p.Requests > before.Requests; known {
			plan.Profiles[i] = before.grownTo(p)
		}
	}
	for _, p := range archived.Profiles {
		if _, kept := now[p.ID]; !kept {
			if loses = true; found == nil {
				found = []difference{{key: "profile " + p.ID, archived: "planned", requested: "not planned"}}
			}
		}
	}
	switch {
	case found != nil && !loses && len(now) == len(was):
		return archived, false, found // the profiles' IDs do not show what changed
	case !gains:
		return archived, false, nil
	case loses:
		return archived, false, found
	}
	return plan, true, nil
}

// changesRows is false for a key that only chooses profiles, whose IDs tell all that they mean.
func changesRows(d difference) bool {
	return d.key != "exclude" && !slices.ContainsFunc(axis.All, func(a axis.Axis) bool { return a.Key == d.key })
}

const pairedKey = "paired"

func (m Manifest) unpaired() Manifest {
	m.Settings, m.Profiles = maps.Clone(m.Settings), slices.Clone(m.Profiles)
	delete(m.Settings, pairedKey)
	for i := range m.Profiles {
		m.Profiles[i].Draws = ""
	}
	return m
}

// difference is one setting on which two grids disagree, with each value as it is shown.
type difference struct{ key, archived, requested string }

// differences leaves out requests, which any archive can have more of.
func differences(archived, requested Manifest) (found []difference) {
	was, now := archived.hashedSettings(), requested.hashedSettings()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		show := func(value string) string {
			if value = cmp.Or(value, requested.Defaults[key], archived.Defaults[key]); value == "" {
				return "the default"
			}
			return strconv.Quote(value)
		}
		if was[key] != now[key] && key != "requests" {
			found = append(found, difference{strings.Trim(strconv.Quote(key), `"`), show(was[key]), show(now[key])})
		}
	}
	if archived.Seed != requested.Seed && was["seed"] == now["seed"] {
		found = append(found, difference{"seed", fmt.Sprint(archived.Seed), fmt.Sprint(requested.Seed)})
	}
	return found
}

// MismatchError says that a folder holds the results of another grid.
type MismatchError struct {
	dir         string
	differences []difference
}

// Error names each setting that differs, with both values.
func (e *MismatchError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s holds the results of a different grid:\n", e.dir)
	for _, d := range e.differences {
		fmt.Fprintf(&text, "  %s: %s in the archive, %s now\n", d.key, d.archived, d.requested)
	}
	text.WriteString("give another folder with --out, or restore the archive's values; you can add requests, repeats and values of an axis to those")
	return text.String()
}

// CheckGrid returns a *MismatchError unless the grid that m describes could run into the archive.
func (a *Archive) CheckGrid(m Manifest) error {
	if _, _, found := join(a.Manifest, m); found != nil {
		return &MismatchError{a.Dir, found}
	}
	return nil
}

// Planned returns a profile as the archive plans it, which may be in other batches than its grid alone would.
func (w *Writer) Planned(id string) Profile { return w.profiles[id] }

// AddsProfiles reports whether the grid has profiles that the archive's plan lacks so far.
func (w *Writer) AddsProfiles() bool { return len(w.profiles) > w.plannedBefore }

// commitPlan stores a plan that has grown. It waits for a run, so that a command
// which measures nothing changes nothing.
func (w *Writer) commitPlan() error {
	if w.grown == nil {
		return nil
	}
	err := w.addJSON(planFiles, NewRunID(), w.grown)
	if err == nil {
		w.grown = nil
	}
	return err
}
