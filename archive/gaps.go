package archive

import "slices"

// Gaps groups incomplete profiles by the reason that the latest run to name
// each one gave. Profiles that no run names are left out.
func (a *Archive) Gaps(incomplete []string) []Gap { return explain(a.Runs, incomplete) }

func explain(runs []Run, incomplete []string) []Gap {
	latest := map[string]Gap{}
	for _, run := range runs {
		for _, gap := range run.Gaps {
			for _, id := range gap.Profiles {
				latest[id] = gap
			}
		}
	}
	var gaps []Gap
	for _, id := range incomplete {
		cause, named := latest[id]
		if !named {
			continue
		}
		i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Reason == cause.Reason && g.Remedy == cause.Remedy })
		if i < 0 {
			i, gaps = len(gaps), append(gaps, Gap{Reason: cause.Reason, Remedy: cause.Remedy})
		}
		gaps[i].Profiles = append(gaps[i].Profiles, id)
	}
	return gaps
}
