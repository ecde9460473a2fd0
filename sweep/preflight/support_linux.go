package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pqlab/pqlab/lab/stack"
)

// writeSupportMatrix tries every algorithm on every stack, and prints a column for each stack.
func (f *Checks) writeSupportMatrix(ctx context.Context, w io.Writer, names []string) error {
	var rows []string
	cells := map[string][]string{}
	for column, name := range names {
		found, findErr := stack.Find(name)
		dir, dirErr := os.MkdirTemp(f.Path, "")
		if err := errors.Join(findErr, dirErr); err != nil {
			return err
		}
		supports, err := found.Support(ctx, dir)
		if err != nil {
			return err
		}
		for _, support := range supports {
			row := support.Kind + " " + support.Algorithm
			if cells[row] == nil {
				rows, cells[row] = append(rows, row), make([]string, len(names))
			}
			cells[row][column] = supportCell(support)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\t"+strings.Join(names, "\t"))
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(slices.Insert(cells[row], 0, row), "\t"))
	}
	fmt.Fprintln(table, "\nEach was tried: K key generation, X an X.509 certificate, H a TLS handshake, - failed. The provider follows.")
	return table.Flush()
}

func supportCell(support stack.Support) string {
	var cell strings.Builder
	for i, layer := range []string{support.Keygen, support.X509, support.Handshake} {
		cell.WriteString(map[string]string{"yes": "KXH"[i : i+1], "no": "-", "": " "}[layer])
	}
	return cell.String() + " " + support.Provider
}
