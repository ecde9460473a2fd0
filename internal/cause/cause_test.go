package cause

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryCauseAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../docs/causes.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Cause | What happened |")
	table, _, _ = strings.Cut(table, "\n\n")
	listed := []string{None} // the text above the table explains it
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		listed = append(listed, strings.Split(row[1], "`, `")...)
	}
	slices.Sort(listed)
	if want := slices.Sorted(slices.Values(Names())); !slices.Equal(listed, want) {
		t.Errorf("docs/causes.md lists\n%v, but the causes are\n%v", listed, want)
	}
}

func TestFiguresCanTellCausesApart(t *testing.T) {
	owners := map[uint32]string{}
	for _, c := range All {
		if other, taken := owners[c.Colour]; taken {
			t.Errorf("%s has the colour of %s", c.Name, other)
		}
		owners[c.Colour] = c.Name
	}
}
