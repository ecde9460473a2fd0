package grid

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/secret"
)

// Manifest describes the archive that the grid fills.
func (g *Grid) Manifest() archive.Manifest {
	m := archive.Manifest{
		Format:   archive.FormatVersion,
		Name:     g.Name,
		Settings: maps.Clone(g.canonical),
		Grid:     g.archivedText,
		Seed:     g.Seed,
	}
	m.Settings = m.PublicSettings()
	for _, a := range axes {
		m.Axes = append(m.Axes, a.columnName())
	}
	for _, p := range g.Profiles {
		m.Profiles = append(m.Profiles, archive.Profile{ID: p.ID, Axes: p.Columns(), Requests: g.RequestsOf(p), Batches: g.BatchesOf(p)})
	}
	return m
}

// textToArchive is the file as typed, unless a command may be in it. Arguments can lie
// in a note or a comment, used or not, so such a file is written anew from its values.
func (g *Grid) textToArchive(keys *node) string {
	hasNote := slices.ContainsFunc(keys.fields, func(f field) bool { return strings.HasPrefix(f.key, "x-") })
	if g.KeepSecrets || !hasNote && !strings.Contains(strings.ToLower(plain(g.Text)), "command") && !slices.ContainsFunc(keys.fields, isCommand) {
		return g.Text
	}
	var text strings.Builder
	for _, f := range keys.fields {
		if !isNote(f.key) {
			text.WriteString(f.key + ": " + f.value.flow(isCommand(f)) + "\n")
		}
	}
	return text.String()
}

func isCommand(f field) bool {
	return slices.ContainsFunc(commandAxes, func(a axis) bool { return a.key == f.key })
}

// flow writes a value on one line of YAML. Where its lists are commands, each is its program and a hash.
func (n *node) flow(commands bool) string {
	var parts []string
	switch {
	case n.kind == mapping:
		for _, f := range n.fields {
			parts = append(parts, strconv.Quote(f.key)+": "+f.value.flow(commands))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case n.kind == list && commands:
		for _, item := range n.items {
			parts = append(parts, item.exact)
		}
		parts = []string{strconv.Quote(parts[0]), strconv.Quote(secret.Hash(parts))}
	case n.kind == list:
		for _, item := range n.items {
			parts = append(parts, item.flow(false))
		}
	default:
		return strconv.Quote(n.exact)
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
