package figure

import (
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/chart"
	"github.com/pqlab/pqlab/analysis/internal/lists"
)

// The colours and markers that all figures share.
var (
	// configurationColours is the palette of Okabe and Ito, less its yellow,
	// which is too faint for a line, and its black, which predictions take.
	configurationColours = []chart.Colour{0x0072b2, 0x009e73, 0xd55e00, 0xcc79a7, 0xe69f00, 0x56b4e9}
	// Five markers and six colours make thirty pairs.
	markers = []chart.Marker{chart.Circle, chart.Square, chart.Triangle, chart.Diamond, chart.Wedge}

	// PartColours is Paul Tol's muted palette, also safe for colour-blind
	// readers. It keeps a part of a bar from passing for a configuration.
	PartColours = []chart.Colour{0x332288, 0x88ccee, 0x44aa99, 0xddcc77, 0xcc6677, 0x117733, 0xaa4499, 0x999933, 0x882255}
)

// Grey is for the part that matters least.
const Grey chart.Colour = 0xdddddd

// presets look the same in every study that has them.
var presets = []string{"classical", "hybrid", "fullpqc"}

// Style is a configuration's look in every figure.
func (s *Tables) Style(configuration string) chart.Style {
	names := s.Whole("profiles").Values(TLS)
	order := make([]string, len(presets))
	for i, preset := range presets {
		if slices.Contains(names, preset) {
			order[i] = preset
		}
	}
	for _, name := range append(names, configuration) {
		if slices.Contains(order, name) {
			continue
		}
		if free := slices.Index(order, ""); free >= 0 {
			order[free] = name
		} else {
			order = append(order, name)
		}
	}
	i := slices.Index(order, configuration)
	return chart.Style{Colour: configurationColours[i%len(configurationColours)], Marker: markers[i%len(markers)]}
}

// Legend has a key for each configuration of a view.
func (s *Tables) Legend(v View) []chart.Key {
	return lists.Map(v.Values(TLS), func(name string) chart.Key { return chart.Key{Label: name, Style: s.Style(name)} })
}
