package analysis

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/internal/table"
)

// pathless gives a study's tables without the paths of this machine, which
// would make a report depend on where its archive lies, and tell strangers.
type pathless struct {
	study *Study
	// labels names each archive, by its folder as it was typed.
	labels map[string]string
	dirs   *strings.Replacer
}

var leadingFolders = regexp.MustCompile(`(^|[\s="'(,])/(?:[^\s/"']+/)+`)

func (s *Study) withoutPaths() pathless {
	p := pathless{study: s, labels: s.archiveLabels()}
	var pairs []string
	for _, dir := range slices.SortedFunc(maps.Keys(p.labels), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		// Within a sentence, a bare name such as "hybrid" may mean something else.
		if strings.ContainsAny(dir, `/\`) {
			pairs = append(pairs, dir, p.labels[dir])
		}
	}
	p.dirs = strings.NewReplacer(pairs...)
	return p
}

// archiveLabels calls a lone archive by its grid's name, and several by as
// much of the end of their paths as tells them apart.
func (s *Study) archiveLabels() map[string]string {
	if only := s.sources[0]; len(s.sources) == 1 {
		return map[string]string{only.Dir: cmp.Or(only.Manifest.Name, "archive")}
	}
	for depth := 1; ; depth++ {
		labels, owners, clash := map[string]string{}, map[string]string{}, false
		for _, from := range s.sources {
			path, err := filepath.Abs(from.Dir)
			if err != nil {
				path = from.Dir
			}
			names := strings.Split(strings.TrimPrefix(filepath.ToSlash(path), "/"), "/")
			label := strings.Join(names[max(len(names)-depth, 0):], "/")
			clash = clash || cmp.Or(owners[label], path) != path && depth <= len(names)
			labels[from.Dir], owners[label] = label, path
		}
		if !clash {
			return labels
		}
	}
}

func (p pathless) sentence(text string) string {
	return leadingFolders.ReplaceAllString(p.dirs.Replace(text), "$1…/")
}

func (p pathless) sentences(texts []string) (cut []string) {
	for _, text := range texts {
		cut = append(cut, p.sentence(text))
	}
	return cut
}

func (p pathless) table(name string) *table.Table {
	original := p.study.computed(name)
	if original == nil {
		return nil
	}
	t := *original
	t.Notes = p.sentences(t.Notes)
	t.Rows = func(yield func(table.Row) error) error {
		records, err := original.Records()
		if err != nil {
			return err
		}
		return original.Rows(func(row table.Row) error {
			row.Cells = slices.Clone(row.Cells)
			for i, c := range t.Columns {
				if c.Name == "archive" || c.Name == "baseline_archive" {
					dir := records[0].Text(c.Name)
					row.Cells[i] = table.Text(cmp.Or(p.labels[dir], dir))
				} else if !c.Numeric && !c.Axis && c.Name != "baseline" {
					row.Cells[i] = table.Text(p.sentence(records[0].Text(c.Name)))
				}
			}
			records = records[1:]
			return yield(row)
		})
	}
	return &t
}

// replay finds the request that a relabelled row of "slowest" stands for.
func (p pathless) replay(row table.Record) (*capture.Connection, error) {
	records, err := p.study.computed("slowest").Records()
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		differs := func(column string) bool { return r.Text(column) != row.Text(column) }
		if p.labels[r.Text("archive")] == row.Text("archive") && !slices.ContainsFunc([]string{"profile", "batch", "request"}, differs) {
			return p.study.replay(r)
		}
	}
	return nil, errors.New("the request is not among the slowest")
}
