package archive

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
)

const batchLinePrefix = "# "

// requestColumns returns the column names, and a pointer to the field of r
// behind each. Rows pass through r, so that reflection runs once a file.
func requestColumns(r *Request) (names []string, fields []any) {
	for field, value := range reflect.ValueOf(r).Elem().Fields() {
		if name := field.Tag.Get("column"); name != "" {
			names = append(names, name)
			fields = append(fields, value.Addr().Interface())
		}
	}
	return names, fields
}

func encodeBatch(b Batch) ([]byte, error) {
	data := bytes.NewBufferString(batchLinePrefix)
	if err := json.NewEncoder(data).Encode(b); err != nil {
		return nil, err
	}
	var request Request
	names, fields := requestColumns(&request)
	rows := [][]string{names}
	for _, request = range b.Requests {
		row := make([]string, len(fields))
		for i, field := range fields {
			var err error
			if row[i], err = formatField(field); err != nil {
				return nil, fmt.Errorf("request %d, %s: %w", request.Index, names[i], err)
			}
		}
		rows = append(rows, row)
	}
	err := csv.NewWriter(data).WriteAll(rows)
	return data.Bytes(), err
}

func formatField(field any) (string, error) {
	switch v := field.(type) {
	case *string:
		return *v, nil
	case *Optional[float64]:
		if !v.Known {
			return "", nil
		}
		return strconv.FormatFloat(v.Value, 'f', -1, 64), checkFinite(v.Value)
	}
	data, err := json.Marshal(field)
	if string(data) == "null" {
		return "", nil
	}
	return string(data), err
}

func checkFinite(value float64) error {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Errorf("%v is not a measurement", value)
	}
	return nil
}

// decodeBatch matches columns by name. It skips those it does not know, and
// leaves unknown those that the file lacks.
func decodeBatch(data []byte) (Batch, error) {
	var b Batch
	line, body, _ := bytes.Cut(data, []byte("\n"))
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte(batchLinePrefix)), &b); err != nil {
		return b, fmt.Errorf("line 1 does not describe a batch: %w", err)
	}
	reader := csv.NewReader(bytes.NewReader(body))
	header, err := reader.Read()
	if err != nil || !slices.Contains(header, "request") || !slices.Contains(header, "ok") {
		return b, errors.New("line 2 is not a header with the columns request and ok")
	}
	var request Request
	names, fields := requestColumns(&request)
	targets := make([]any, len(header))
	for i, name := range header {
		if known := slices.Index(names, name); known >= 0 {
			targets[i] = fields[known]
		}
	}
	reader.ReuseRecord = true
	b.Requests = make([]Request, 0, min(bytes.Count(body, []byte("\n")), 1000))
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return b, nil
		} else if err != nil {
			return b, err
		}
		request = Request{}
		for i, cell := range row {
			if cell == "" || targets[i] == nil {
				continue
			}
			if err := parseField(targets[i], cell); err != nil {
				return b, fmt.Errorf("row %d, %s: %w", len(b.Requests)+1, header[i], err)
			}
		}
		b.Requests = append(b.Requests, request)
	}
}

func parseField(field any, cell string) (err error) {
	switch v := field.(type) {
	case *string:
		*v = cell
	case *bool:
		*v, err = strconv.ParseBool(cell)
	case *int:
		*v, err = strconv.Atoi(cell)
	case *Optional[int]:
		v.Known = true
		v.Value, err = strconv.Atoi(cell)
	case *Optional[float64]:
		v.Known = true
		if v.Value, err = strconv.ParseFloat(cell, 64); err == nil {
			err = checkFinite(v.Value)
		}
	default:
		err = json.Unmarshal([]byte(cell), field)
	}
	return err
}
