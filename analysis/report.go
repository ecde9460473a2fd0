package analysis

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	drawing "github.com/pqlab/pqlab/analysis/internal/figure"
	"github.com/pqlab/pqlab/analysis/internal/report"
	"github.com/pqlab/pqlab/internal/invoker"
)

// WriteReport writes one HTML page that works offline. The same archives give
// the same bytes, wherever they are.
func (s *Study) WriteReport(w io.Writer) error {
	public := s.withoutPaths()
	figures, err := drawing.All(public.table)
	if err != nil {
		return err
	}
	var names, credits []string
	for _, from := range s.sources {
		names = append(names, public.labels[from.Dir])
		for _, run := range from.Runs {
			if run.Credit != "" && !slices.Contains(credits, run.Credit) {
				credits = append(credits, run.Credit)
			}
		}
	}
	return report.Write(w, report.Content{
		Title: strings.Join(names, ", "), Credits: credits, Figures: figures,
		Table: public.table, Gaps: public.sentences(s.gapNotes()), Replay: public.replay, Leading: s.leadingSections(),
	})
}

// SaveFigures writes each figure of the report into dir, which it creates, as
// NAME.svg, NAME.pdf and NAME.png. Under sudo they belong to the caller.
func (s *Study) SaveFigures(dir string) error {
	figures, err := drawing.All(s.withoutPaths().table)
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
			var file bytes.Buffer
			if err = f.Write(&file, format); err == nil {
				err = folder.Replace(name, func(w io.Writer) error {
					_, err := file.WriteTo(w)
					return err
				})
			}
			if err != nil {
				return fmt.Errorf("cannot write %s: %w", filepath.Join(dir, name), err)
			}
		}
	}
	return nil
}
