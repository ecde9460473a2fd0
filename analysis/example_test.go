package analysis_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/internal/archivetest"
)

// sampleArchive stands in for a folder that `pqlab sweep` wrote. Its times are synthetic.
func sampleArchive() (dir string, remove func()) {
	dir, err := os.MkdirTemp("", "pqlab-example-")
	if err == nil {
		err = archivetest.WriteTo(dir, archivetest.Grid{
			Stacks: []string{"openssl-3.5.0"}, MTUs: []int{1500}, RTTsMS: []float64{50}, LossPcts: []float64{1}, Repeats: 1, Requests: 200,
		})
	}
	if err != nil {
		log.Fatal(err)
	}
	return dir, func() { _ = os.RemoveAll(dir) }
}

// Open an archive, and decode the columns that you want from one of its tables.
func ExampleStudy_Table() {
	dir, remove := sampleArchive()
	defer remove()

	study, err := analysis.Load(dir)
	if err != nil {
		log.Panic(err)
	}
	table, err := study.Table("profiles")
	if err != nil {
		log.Panic(err)
	}
	var encoded bytes.Buffer
	if err := table.Write(&encoded, "json"); err != nil {
		log.Panic(err)
	}
	var profiles struct {
		Rows []struct {
			TLS      string   `json:"tls"`
			Requests int      `json:"requests"`
			Median   *float64 `json:"p50_ms"` // nil where every request failed
		}
	}
	if err := json.Unmarshal(encoded.Bytes(), &profiles); err != nil {
		log.Panic(err)
	}
	for _, row := range profiles.Rows {
		if row.Median != nil {
			fmt.Printf("%s: %d requests, median %.0f ms\n", row.TLS, row.Requests, *row.Median)
		}
	}
	// Output:
	// classical: 200 requests, median 161 ms
	// hybrid: 200 requests, median 161 ms
	// fullpqc: 200 requests, median 163 ms
}

// Write the page that `pqlab report` writes.
func ExampleStudy_WriteReport() {
	dir, remove := sampleArchive()
	defer remove()

	study, err := analysis.Load(dir)
	if err != nil {
		log.Panic(err)
	}
	var page bytes.Buffer
	if err := study.WriteReport(&page); err != nil {
		log.Panic(err)
	}
	first, _ := page.ReadString('\n')
	fmt.Print(first)
	// Output:
	// <!DOCTYPE html>
}
