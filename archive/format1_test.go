package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// format1 holds archives that real runs wrote in format version 1. Every later
// release must open them as they are: if a test here fails, mend the code.
const format1 = "testdata/format1"

var format1Archives = []string{format1 + "/sweep", format1 + "/experiments"}

func TestFormat1IsNeverRegenerated(t *testing.T) {
	const want = "c103159169509082627147b39f53c60bbe4167aea6309f5865559ff4699de0be"
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(snapshot(t, format1)))); got != want {
		t.Errorf("the files under %s hash to %s; restore them from git, and give a new format a folder of its own", format1, got)
	}
}

// decodeStrictly fails where a key has no field, and where a value would not be written back the same.
func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	again, err := json.Marshal(into)
	var stored, written any
	if err = errors.Join(err, json.Unmarshal(data, &stored), json.Unmarshal(again, &written)); err == nil && !covers(written, stored) {
		err = fmt.Errorf("it reads as %.2000s", again)
	}
	return err
}

// covers reports whether one JSON value holds all of another. It may have more keys.
func covers(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		object, _ := whole.(map[string]any)
		for key, value := range part {
			if !covers(object[key], value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := whole.([]any)
		return slices.EqualFunc(list, part, covers)
	}
	return whole == part
}

// checkRecordWhole compares each cell of a record with the field that it was read into.
func checkRecordWhole(data []byte) error {
	line, body, _ := bytes.Cut(bytes.TrimPrefix(data, []byte(batchLinePrefix)), []byte("\n"))
	rows, csvErr := csv.NewReader(bytes.NewReader(body)).ReadAll()
	b, err := decodeBatch(data)
	if err = errors.Join(err, csvErr, decodeStrictly(line, new(Batch))); err != nil {
		return err
	}
	if len(b.Requests) != len(rows)-1 {
		return fmt.Errorf("%d rows gave %d requests", len(rows)-1, len(b.Requests))
	}
	for i := range b.Requests {
		names, fields := requestColumns(&b.Requests[i])
		for column, cell := range rows[i+1] {
			known := slices.Index(names, rows[0][column])
			if known < 0 {
				return fmt.Errorf("the column %s has no field", rows[0][column])
			}
			again, err := formatField(fields[known])
			if field := reflect.TypeOf(fields[known]).Elem(); field.Kind() == reflect.Slice && cell != "" && again != "" {
				again, err = cell, decodeStrictly([]byte(cell), reflect.New(field).Interface())
			}
			if err != nil || again != cell {
				return errors.Join(err, fmt.Errorf("%s is %q, and reads as %q", names[known], cell, again))
			}
		}
	}
	return nil
}

func TestFormat1OpensWhole(t *testing.T) {
	for _, dir := range format1Archives {
		v, err := Verify(dir)
		if err != nil || !v.Intact() || len(v.Extra) > 0 || v.Unfinished || v.Requests == 0 || v.Requests != v.PlannedRequests {
			t.Errorf("%s: verdict %+v, %v", dir, v, err)
		}
		for _, e := range parseSums([]byte(commitLog(t, dir))).entries {
			data, err := os.ReadFile(filepath.Join(dir, e.name))
			must(t, err)
			switch _, suffix, inBatch := parseBatchFile(e.name); {
			case e.name == manifestFile:
				err = decodeStrictly(data, new(Manifest))
			case runFiles.has(e.name):
				err = decodeStrictly(data, new(Run))
			case mapFiles.has(e.name):
				err = decodeStrictly(data, new(LossMap))
			case strings.HasSuffix(suffix, recordSuffix):
				err = checkRecordWhole(data)
			case !inBatch:
				err = errors.New("its name is of no known kind")
			}
			if err != nil {
				t.Errorf("%s/%s: %v", dir, e.name, err)
			}
		}
	}
}

// firstBatch opens the profile whose ID ends in a hash.
func firstBatch(t *testing.T, dir, hash string) (*Archive, Batch) {
	t.Helper()
	a, err := Open(dir)
	must(t, err)
	i := slices.IndexFunc(a.Manifest.Profiles, func(p Profile) bool { return strings.HasSuffix(p.ID, hash) })
	batches, err := a.Batches(a.Manifest.Profiles[i].ID)
	must(t, err)
	return a, batches[0]
}

func TestFormat1KeepsItsValues(t *testing.T) {
	sweep, lossy := firstBatch(t, format1Archives[0], "16fd2bb53315")
	_, failed := firstBatch(t, format1Archives[0], "15a0ba171d0e")
	_, timed := firstBatch(t, format1Archives[1], "1e6580cc0c7c")
	_, loaded := firstBatch(t, format1Archives[1], "0209e3aefb0a")
	experiments, repeated := firstBatch(t, format1Archives[1], "f67c0506fa7c")
	earlier, err := experiments.Superseded(repeated)
	must(t, err)
	maps, err := sweep.Maps()
	must(t, errors.Join(err, sweep.CheckCaptures(lossy)))
	r, failure := lossy.Requests[0], failed.Requests[0]
	for what, pair := range map[string][2]any{
		"run":        {[]string{sweep.Runs[0].Host.Name, sweep.Runs[0].Stacks[0].Name, lossy.Run}, []string{"lab", "openssl-3.5.0", "20261225T155126Z-7yxszshu"}},
		"times":      {[]float64{r.TTFB.Value, r.Startup.Value, r.Connect.Value, r.Handshake.Value, r.Response.Value, r.Total.Value}, []float64{1115.261, 36.718, 1035.247, 22.516, 20.78, 1367.008}},
		"counts":     {[]int{r.ClientRetransmissions.Value, r.ServerRetransmissions.Value, r.ServerFlightBytes.Value, r.LinkPackets.Value, r.LinkDrops.Value}, []int{2, 3, 1287, 25, 5}},
		"unknown":    {[]bool{r.StartLag.Known, r.TapMissed.Known, failure.TTFB.Known}, []bool{false, true, false}},
		"drop":       {r.Drops[1], Drop{At: 1088.839, Packet: "server-fin", Offset: 2023, Reason: "loss"}},
		"wait":       {r.Waits[0], Wait{Cause: "syn-lost", Cost: 1015.02, Packet: "syn", Recovery: "timeout"}},
		"failure":    {[]any{failure.OK, failure.Error}, []any{false, "timeout"}},
		"operation":  {timed.Operations[0], Operation{Algorithm: "X25519MLKEM768", Name: "keygen", Micros: []float64{139.24050632558885, 93.83378016211573}}},
		"load":       {[]any{loaded.Load.Saturated, loaded.Load.PeakOpen}, []any{"machine", 4}},
		"superseded": {[]any{len(earlier), repeated.Attempt, earlier[0].Requests[0].TTFB}, []any{1, 1, Known(98.094)}},
		"map":        {[]any{maps[0].Spans, maps[0].Trials[0]}, []any{[]int{0, 14, 18, 20, 22, 24, 26}, Trial{Packets: 13, TTFB: Known(64.29)}}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s:\n got %+v\nwant %+v", what, pair[0], pair[1])
		}
	}
}

func TestANewerFormatIsRefusedWithARemedy(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(format1Archives[0])))
	rewrite(t, dir, manifestFile, func(s string) string {
		return strings.Replace(s, `"format": 1`, fmt.Sprint(`"format": `, FormatVersion+1), 1)
	})
	before := snapshot(t, dir)
	_, openErr := Open(dir)
	_, verifyErr := Verify(dir)
	_, createErr := Create(dir, testManifest())
	_, mergeErr := Merge(t.Context(), filepath.Join(t.TempDir(), "out"), dir)
	for _, err := range []error{openErr, verifyErr, createErr, mergeErr} {
		wantError(t, err, fmt.Sprint("its format is version ", FormatVersion+1), "upgrade pqlab")
		if !errors.Is(err, ErrNewerFormat) {
			t.Errorf("%v is no ErrNewerFormat", err)
		}
	}
	if snapshot(t, dir) != before {
		t.Error("the archive was changed")
	}
}
