package sweep

import "github.com/pqlab/pqlab/internal/gate"

// Gate returns the limits of the grid's expect key, for the profiles that the plan selects.
func (p *Plan) Gate() gate.Gate {
	if len(p.grid.Expect) == 0 {
		return gate.Gate{}
	}
	g := gate.Gate{Limits: p.grid.Expect, Plan: p.grid.Manifest(), Selected: map[string]string{}}
	for _, profile := range p.profiles {
		g.Selected[profile.ID] = profile.String()
	}
	return g
}
