package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// docText is a piece of a page, and the line on which it starts.
type docText struct {
	line int
	text string
}

// docPage is what there is to check in one file of the manual.
type docPage struct {
	// name is its path in the checkout.
	name                          string
	commands, grids, spans, links []docText
	anchors                       []string
}

func checkoutPath(name string) string { return filepath.Join("..", "..", filepath.FromSlash(name)) }

func inCheckout(name string) bool {
	found, _ := filepath.Glob(checkoutPath(name)) // a bad pattern names nothing
	return filepath.IsLocal(name) && len(found) > 0
}

// readDocs returns README.md, and then the rest.
func readDocs(t *testing.T) (pages []*docPage) {
	t.Helper()
	checkout := os.DirFS(checkoutPath(""))
	for _, top := range []string{"README.md", "docs", "examples"} {
		err := fs.WalkDir(checkout, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || top == "docs" && path.Ext(name) != ".md" {
				return err
			}
			data, err := fs.ReadFile(checkout, name)
			page := &docPage{name: name}
			if pages = append(pages, page); path.Ext(name) != ".md" {
				page.readExample(string(data))
				return err
			}
			for _, problem := range page.readMarkdown(string(data)) {
				t.Errorf("%s:%d: %s", name, problem.line, problem.text)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return pages
}

var (
	docUsageComment = regexp.MustCompile(`^#   ((sudo|pqlab) .*)`)
	docScriptCall   = regexp.MustCompile(`^[^#]*\bpqlab[ )]`)
)

func (p *docPage) readExample(text string) {
	if path.Ext(p.name) == ".yaml" {
		p.grids = []docText{{1, text}}
	}
	for _, line := range joinedLines(docText{1, text}) {
		if usage := docUsageComment.FindStringSubmatch(line.text); usage != nil {
			p.commands = append(p.commands, docText{line.line, usage[1]})
		} else if strings.HasPrefix(text, "#!") && docScriptCall.MatchString(line.text) {
			p.commands = append(p.commands, line)
		}
	}
}

// joinedLines returns the lines that are not blank, with those that end in a backslash continued.
func joinedLines(block docText) (lines []docText) {
	continued := false
	for i, text := range strings.Split(block.text, "\n") {
		text, continues := strings.CutSuffix(strings.TrimSpace(text), `\`)
		if continued {
			lines[len(lines)-1].text += " " + text
		} else if text != "" || continues {
			lines = append(lines, docText{block.line + i, text})
		}
		continued = continues
	}
	return lines
}

var (
	docBlock   = regexp.MustCompile("(?m)^ *```(.*)\n((?s:.*?))^ *``` *$|(?:^(?:    |\t).*\n)+")
	docSpan    = regexp.MustCompile("``(.+?)``|`([^`]+)`")
	docLink    = regexp.MustCompile(`(?m)\]\(([^)\s]*)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]*)"`)
	docHeading = regexp.MustCompile(`(?m)^#+ +(.*)`)
	// notInAnchor is what GitHub leaves out of a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`\]\(.*?\)|[^\pL\pN _-]`)
)

// takeMatches visits each match with its line, and returns the text less the matches, on the same lines.
func takeMatches(text string, pattern *regexp.Regexp, visit func(line int, groups []string)) string {
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		visit(1+strings.Count(text[:at[0]], "\n"), pattern.FindStringSubmatch(text[at[0]:at[1]]))
	}
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return strings.Repeat("\n", strings.Count(match, "\n")) })
}

func (p *docPage) readMarkdown(text string) (problems []docText) {
	prose := takeMatches(text+"\n", docBlock, func(line int, groups []string) {
		block := docText{line, groups[0]}
		if strings.HasPrefix(strings.TrimSpace(block.text), "```") {
			block = docText{line + 1, groups[2]}
		}
		if err := p.addBlock(strings.TrimSpace(groups[1]), block); err != nil {
			problems = append(problems, docText{line, err.Error()})
		}
	})
	takeMatches(prose, docHeading, func(_ int, groups []string) {
		plain := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(groups[1]), ""), " ", "-")
		anchor := plain
		for n := 1; slices.Contains(p.anchors, anchor); n++ {
			anchor = fmt.Sprintf("%s-%d", plain, n)
		}
		p.anchors = append(p.anchors, anchor)
	})
	prose = takeMatches(prose, docSpan, func(line int, groups []string) {
		if strings.Contains(groups[0], "\n\n") {
			problems = append(problems, docText{line, "a backtick or a fence is not closed"})
		}
		p.spans = append(p.spans, docText{line, strings.Join(strings.Fields(groups[1]+groups[2]), " ")})
	})
	if at := strings.Index(prose, "`"); at >= 0 {
		problems = append(problems, docText{1 + strings.Count(prose[:at], "\n"), "a backtick or a fence is not closed"})
	}
	takeMatches(prose, docLink, func(line int, groups []string) {
		p.links = append(p.links, docText{line, strings.Join(groups[1:], "")})
	})
	return problems
}

var docContinuedGrid = regexp.MustCompile(`^#.*continued\n`)

func (p *docPage) addBlock(language string, block docText) error {
	switch language {
	case "", "sh", "bash":
		p.commands = append(p.commands, joinedLines(block)...)
	case "yaml":
		if docContinuedGrid.MatchString(block.text) {
			if len(p.grids) == 0 {
				return errors.New("there is no grid above for this one to continue")
			}
			block.text = p.grids[len(p.grids)-1].text + block.text
		}
		p.grids = append(p.grids, block)
	case "text", "json":
		for _, line := range joinedLines(block) {
			if strings.HasPrefix(line.text, "$ pqlab ") || strings.HasPrefix(line.text, "$ sudo ") {
				p.commands = append(p.commands, docText{line.line, line.text[2:]})
			} else if strings.HasPrefix(line.text, "sudo ") || strings.HasPrefix(line.text, "pqlab ") && strings.Contains(line.text, " --") {
				return fmt.Errorf("%q is a command among output; put it in an sh block", line.text)
			}
		}
	default:
		return fmt.Errorf("no rule covers a block of %q; mark it sh, yaml, text or json", language)
	}
	return nil
}

// A reader that found nothing would pass every page.
func TestDocsReaderFindsEachKind(t *testing.T) {
	page := &docPage{name: "docs/a.md"}
	problems := page.readMarkdown(strings.ReplaceAll(`# A 'b': c
    pqlab one \
      --flag
See 'pqlab
two' and [b](b.md#c), not '[d](d.md)'.
'''yaml
rtt: 1ms
'''
'''yaml
# continued
mtu: 1280
'''
'''text
# no heading
  $ pqlab three
'''
## A b c
'''toml
'''`, "'", "`"))
	want := &docPage{
		name:     "docs/a.md",
		commands: []docText{{2, "pqlab one  --flag"}, {15, "pqlab three"}},
		grids:    []docText{{7, "rtt: 1ms\n"}, {10, "rtt: 1ms\n# continued\nmtu: 1280\n"}},
		spans:    []docText{{1, "b"}, {4, "pqlab two"}, {5, "[d](d.md)"}},
		links:    []docText{{5, "b.md#c"}},
		anchors:  []string{"a-b-c", "a-b-c-1"},
	}
	if got, want := fmt.Sprintf("%+v", page), fmt.Sprintf("%+v", want); got != want {
		t.Errorf("read\n%s\nwant\n%s", got, want)
	}
	if len(problems) != 1 || problems[0].line != 18 {
		t.Errorf("the problems are %v, want one with the block on line 18", problems)
	}
}
