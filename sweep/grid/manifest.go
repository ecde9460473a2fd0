package grid

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/internal/secret"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// Manifest describes the archive that the grid fills.
func (g *Grid) Manifest() archive.Manifest {
	m := archive.Manifest{
		Format:   archive.FormatVersion,
		Name:     g.Name,
		Settings: maps.Clone(g.canonical),
		Defaults: g.defaults, PairedByDefault: g.pairedByDefault,
		Grid: g.archivedText,
		Seed: g.Seed,
	}
	m.Settings = m.PublicSettings()
	for _, a := range axes {
		m.Axes = append(m.Axes, a.Column())
	}
	for _, p := range g.Profiles {
		m.Profiles = append(m.Profiles, g.Planned(p))
		m.Profiles[len(m.Profiles)-1].Axes = p.Columns()
	}
	return m
}

// Planned is a profile as a new archive plans it, but for its axes.
func (g *Grid) Planned(p Profile) archive.Profile {
	planned := archive.Profile{ID: p.ID, Requests: g.RequestsOf(p), Batches: g.BatchesOf(p)}
	if g.Paired {
		sum := sha256.Sum256([]byte(p.Cell()))
		planned.Draws = hex.EncodeToString(sum[:8])
	}
	return planned
}

// textToArchive is the file as typed, unless a command may be in it. Arguments can lie
// in a note or a comment, used or not, so such a file is written anew from its values.
func (g *Grid) textToArchive(keys *tree.Node) string {
	hasNote := slices.ContainsFunc(keys.Fields, func(f tree.Field) bool { return strings.HasPrefix(f.Key, "x-") })
	if composed := g.Text == ""; !composed && (g.KeepSecrets || !hasNote && !strings.Contains(strings.ToLower(value.Plain(g.Text)), "command") && !slices.ContainsFunc(keys.Fields, isCommand)) || composed && keys.Get(casesKey) == nil {
		return g.Text
	}
	var text strings.Builder
	for _, f := range keys.Fields {
		if !isNote(f.Key) {
			text.WriteString(f.Key + ": " + flow(f.Value, isCommand(f), f.Key == casesKey) + "\n")
		}
	}
	return text.String()
}

func isCommand(f tree.Field) bool { return axis.Of(f.Key).Has(axis.Command) }

// flow writes a value on one line of YAML. Where its lists are commands, each is its program and a hash.
// In cases, a key decides that for its own value.
func flow(n *tree.Node, commands, cases bool) string {
	var parts []string
	switch {
	case n.Kind == tree.Mapping:
		for _, f := range n.Fields {
			parts = append(parts, strconv.Quote(f.Key)+": "+flow(f.Value, commands || cases && isCommand(f), false))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case n.Kind == tree.List && commands && readyNames(n) == nil:
		for _, item := range n.Items {
			parts = append(parts, item.Exact)
		}
		parts = []string{strconv.Quote(parts[0]), strconv.Quote(secret.Hash(parts))}
	case n.Kind == tree.List:
		for _, item := range n.Items {
			parts = append(parts, flow(item, false, cases))
		}
	default:
		return strconv.Quote(n.Exact)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
