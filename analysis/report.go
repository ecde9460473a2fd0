package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/analysis/experiment"
	"github.com/pqlab/pqlab/analysis/experiment/rollout"
	"github.com/pqlab/pqlab/analysis/internal/english"
	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/report"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/internal/table"
)

// WriteReport writes one HTML page that works offline. The same archives give
// the same bytes, wherever they are.
func (s *Study) WriteReport(w io.Writer) (err error) {
	defer table.Catch(&err)
	public := s.withoutPaths()
	findings := public.table("findings")
	rows, err := findings.Records()
	page := report.Page{
		Command: "report", Gaps: public.gaps(), Caveats: findings.Notes, Footer: footer,
		Findings: lists.Map(rows, func(r table.Record) string { return r.Text("finding") }),
		Title:    strings.Join(lists.Map(s.data.Sources, func(from *study.Source) string { return public.labels[from.Dir] }), ", "),
	}
	runs := lists.Gather(s.data.Sources, func(from *study.Source) []archive.Run { return from.Runs })
	page.Credits = lists.WithoutBlanks(lists.Once(lists.Map(runs, func(run archive.Run) string { return run.Credit })))
	if profiles := s.data.Profiles; len(profiles) > 0 {
		page.Totals = english.Profiles(len(profiles)) + " · " + english.Counted(lists.Sum(profiles, func(p *study.Profile) int { return p.Requests }), "request") +
			" · " + english.Counted(lists.Sum(profiles, (*study.Profile).Failures), "failure")
	}
	if check := rollout.Of(s.data); check != nil {
		page.Lead = check.Lead().Edited(public.sentence)
		page.Command, page.Title, page.Totals = "check", cmp.Or(check.Chain.Name, page.Title), ""
	}
	var leadErr, scopeErr, sectionsErr error
	if page.Lead == nil {
		if page.Lead, leadErr = experiment.Opening(s.data, public.table); page.Lead != nil {
			page.Lead.Edited(public.sentence)
		}
	}
	page.Scope, scopeErr = report.ScopeOf(public.table("profiles"))
	page.Sections, sectionsErr = experiment.Sections(s.data, public.table)
	if err := errors.Join(err, leadErr, scopeErr, sectionsErr); err != nil {
		return err
	}
	return page.Write(w)
}

const footer = "<code>pqlab export DIR --table NAME</code> gives any table as CSV, JSON, Markdown or LaTeX. " +
	"<code>pqlab report DIR --figures FOLDER</code> saves the figures as SVG, PDF and PNG."

// SaveFigures writes each figure of the report into dir, which it creates, as
// NAME.svg, NAME.pdf and NAME.png. Under sudo they belong to the caller.
func (s *Study) SaveFigures(dir string) error {
	figures, err := experiment.Figures(s.withoutPaths().table)
	if err != nil {
		return err
	}
	folder, err := invoker.Current().CreateFolder(dir)
	if err != nil {
		return fmt.Errorf("cannot save the figures: %w", err)
	}
	defer func() { _ = folder.Close() }()
	for _, f := range figures {
		for _, format := range []string{"svg", "pdf", "png"} {
			name := f.Name + "." + format
			if err := folder.Replace(name, func(w io.Writer) error { return f.WithCaption().Write(w, format) }); err != nil {
				return fmt.Errorf("cannot write %s: %w", filepath.Join(dir, name), err)
			}
		}
	}
	return nil
}
