package main

// The TestDocs tests hold README.md, docs/ and examples/ to the product.
//
// A block is fenced, or indented by four spaces. What it holds goes by its language:
//
//	none, sh, bash  Commands, one a line, with no prompt.
//	yaml            A grid, which must load and plan. Keys that it leaves out take their defaults.
//	                If its first line is a comment that ends in "continued", it adds to the grid above.
//	text, json      Output or a diagram. Only its lines that start with "$ pqlab" are commands.
//
// In examples/, each .yaml file is a grid. The commands there are the comments
// indented by three spaces that start with sudo or pqlab, and the scripts' calls of pqlab.
//
// A page's commands run in order in one empty folder, without sudo, and must exit with 0:
//
//	sweep               with --dry-run
//	run                 with one request; like cliff if it needs netem, or a stack but go and openssl-3.5.0
//	cliff, check, map   up to the first lab, which checks every flag and value; the rest takes too long
//	doctor              with no installed stack
//	any install, add    only through the parser, so that nothing is installed
//	any other           as written
//
// Name files as you like. A capture stands for testdata/lossy.pcapng, and an archive
// for a tiny sweep of docArchiveGrid, so --only and --request must choose from that.
// A --grid that is neither built in nor a file is the page's grid nearest above.
// Its .pem and {render:...} files are made up. A shell variable must be in docVariables.
//
// Other programs are not run. A make target, a script and a `go test -run` pattern
// must exist, and any other program must be in docTools. Any other line fails.
//
// In a sentence, `pqlab ...` may have placeholders: its command and flags must exist.
// So must a `make TARGET`, and a path into scripts/, examples/, docs/, cmd/ or .ci/.
//
// Each relative link, anchor and image must resolve, and README.md must link to each page in docs/.

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
)

func TestDocsLinksResolve(t *testing.T) {
	pages := readDocs(t)
	for _, page := range pages {
		for _, link := range page.links {
			if err := checkDocLink(pages, page, link.text); err != nil {
				t.Errorf("%s:%d: %v", page.name, link.line, err)
			}
		}
	}
}

// docTarget returns the file that a link leads to, or "" for another site.
func docTarget(from *docPage, link string) (file, anchor string, err error) {
	address, err := url.Parse(link)
	switch {
	case err != nil || address.IsAbs():
		return "", "", err
	case address.Path == "":
		return from.name, address.Fragment, nil
	}
	return path.Join(path.Dir(from.name), address.Path), address.Fragment, nil
}

func checkDocLink(pages []*docPage, from *docPage, link string) error {
	file, anchor, err := docTarget(from, link)
	if file == "" {
		return err
	}
	if !inCheckout(file) {
		return fmt.Errorf("the link %s leads to %s, which is not in the checkout", link, file)
	}
	if anchor != "" && !slices.ContainsFunc(pages, func(p *docPage) bool { return p.name == file && slices.Contains(p.anchors, anchor) }) {
		return fmt.Errorf("%s has no heading for #%s", file, anchor)
	}
	return nil
}

func TestDocsAreListedInTheReadme(t *testing.T) {
	pages := readDocs(t)
	readme, linked := pages[0], map[string]bool{}
	for _, link := range readme.links {
		file, _, _ := docTarget(readme, link.text) // TestDocsLinksResolve reports a bad one
		linked[file] = true
	}
	for _, page := range pages {
		if strings.HasPrefix(page.name, "docs/") && path.Ext(page.name) == ".md" && !linked[page.name] {
			t.Errorf("README.md has no link to %s; add a row to its table", page.name)
		}
	}
}

func TestDocsNameEveryTable(t *testing.T) {
	text, err := os.ReadFile(checkoutPath("docs/columns.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range analysis.TableNames() {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + name + "`").Match(text) {
			t.Errorf("docs/columns.md has no row for the table %s", name)
		}
	}
}
