package table

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

const oddName = "=1|\\x{_}%<b>\x1b[2J\u202e"

func written(t *testing.T, format string) string {
	t.Helper()
	flags := []Flag{{"shaky", "beware."}}
	table := Table{
		Name: "t", Flags: flags, Notes: []string{"A note."},
		Columns: []Column{{Name: "name"}, {Name: "p50_ms", Numeric: true, Decimals: 1}, {Name: "none"}},
		Rows: func(yield func(Row) error) error {
			return yield(Row{Cells: []Cell{Text(oddName), Float(-1.26), Float(math.NaN())}, Flags: flags})
		},
	}
	var out strings.Builder
	if err := table.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestNamesStayTextAndWarningsSurvive(t *testing.T) {
	rows := map[string]string{
		"text":     `=1|\x{_}%<b>\x1b[2J\u202e    -1.3        [1]`,
		"csv":      `'=1|\x{_}%<b>\x1b[2J\u202e,-1.26,,shaky,`,
		"json":     `"p50_ms": -1.26, "none": null, "flags": ["shaky"]}`,
		"markdown": `| =1\|\\x{\_}%\<b\>\\x1b\[2J\\u202e | -1.3 |  | shaky |`,
		"latex":    `=1\textbar{}\textbackslash{}x\{\_\}\%\textless{}b\textgreater{}\textbackslash{}x1b{[}2J\textbackslash{}u202e & -1.3 & shaky \tabularnewline`,
	}
	for _, format := range Formats {
		out := strings.ReplaceAll(written(t, format), `\allowbreak{}`, "")
		for _, want := range []string{rows[format], "A note.", "shaky: beware."} {
			if !strings.Contains(out, want) || strings.ContainsAny(out, "\x1b\u202e") {
				t.Errorf("%s: want %s in\n%s", format, want, out)
			}
		}
	}
}

func TestJSONKeepsNamesExactly(t *testing.T) {
	var got struct{ Rows []struct{ Name string } }
	if err := json.Unmarshal([]byte(written(t, "json")), &got); err != nil || got.Rows[0].Name != oddName {
		t.Errorf("got %+v, %v", got, err)
	}
}
