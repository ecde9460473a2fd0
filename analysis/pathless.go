package analysis

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/internal/table"
)

// pathless gives a study's tables without paths of this machine, which would
// make them depend on where an archive lies, and tell strangers.
type pathless struct {
	study *Study
	// labels names each archive, by its folder as it was typed.
	labels map[string]string
	dirs   *strings.Replacer
	// folders matches those to cut, after what precedes them.
	folders *regexp.Regexp
}

const (
	pathOpening = `(^|[^\pL\pN_./~…)-])`
	folderNames = `(?:[^\s/"']+/+)*`
)

var (
	allFolders       = regexp.MustCompile(pathOpening + `(?://)?/[^\s/"']+/+` + folderNames)
	temporaryFolders = regexp.MustCompile(pathOpening + `(?://)?/` + folderNames + `(?:te?mp|var/folders|dev/shm|run/user|pqlab-\d+)(?:/+` + folderNames + `|$)`)
)

// withoutPaths is for a report, which names no folder.
func (s *Study) withoutPaths() pathless { return s.without(allFolders, s.archiveLabels()) }

// withoutTemporaryPaths is for an export, where a remedy's path is of use.
func (s *Study) withoutTemporaryPaths() pathless {
	labels := s.archiveLabels()
	maps.DeleteFunc(labels, func(dir, _ string) bool { return !temporaryFolders.MatchString(dir) })
	return s.without(temporaryFolders, labels)
}

func (s *Study) without(folders *regexp.Regexp, labels map[string]string) pathless {
	p := pathless{study: s, labels: labels, folders: folders}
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
	if only := s.data.Sources[0]; len(s.data.Sources) == 1 {
		return map[string]string{only.Dir: cmp.Or(only.Manifest.Name, "archive")}
	}
	for depth := 1; ; depth++ {
		labels, owners, clash := map[string]string{}, map[string]string{}, false
		for _, from := range s.data.Sources {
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
	if !strings.ContainsAny(text, `/\`) {
		return text
	}
	return p.folders.ReplaceAllString(p.dirs.Replace(text), "$1…/")
}

func (p pathless) gaps() []string { return lists.Map(english.GapNotes(p.study.data), p.sentence) }

func (p pathless) table(name string) *table.Table {
	original := p.study.computed(name)
	t := original.Edited(func(cells []table.Cell) []table.Cell {
		for i, c := range original.Columns {
			if c.Name == "archive" || c.Name == "baseline_archive" {
				cells[i] = cells[i].Edited(func(dir string) string { return cmp.Or(p.labels[dir], dir) })
			} else if !c.Axis && c.Name != "baseline" {
				cells[i] = cells[i].Edited(p.sentence)
			}
		}
		return cells
	})
	t.Headlines, t.Notes = lists.Map(t.Headlines, p.sentence), lists.Map(t.Notes, p.sentence)
	return t
}
