// Package answers sends a query over HTTP as any client would, and compares two
// replies under Decant's promise. It shares no code with the path that it checks.
package answers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Query is one request.
type Query struct {
	SQL     string
	Options string // the queryOptions field
	Header  http.Header
}

// Reply is a broker's or Decant's reply. Numbers in Rows are json.Numbers.
type Reply struct {
	Status int           `json:"-"`
	Header http.Header   `json:"-"`
	Body   []byte        `json:"-"`
	Took   time.Duration `json:"-"`

	ResultTable struct {
		DataSchema struct {
			ColumnNames, ColumnDataTypes []string
		}
		Rows [][]any
	}
	Exceptions []struct {
		ErrorCode int
		Message   string
	}
	NumDocsScanned          int64
	MaterializedViewQueried string
}

// Ask posts a query to a URL such as http://broker:8099/query/sql. Any HTTP reply
// is a Reply, whatever its status.
func Ask(ctx context.Context, client *http.Client, url string, query Query) (*Reply, error) {
	fields := map[string]string{"sql": query.SQL}
	if query.Options != "" {
		fields["queryOptions"] = query.Options
	}
	body, _ := json.Marshal(fields) // strings always marshal
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, query.Header)
	began := time.Now()
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply := &Reply{Status: response.StatusCode, Header: response.Header}
	reply.Body, err = io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	reply.Took = time.Since(began)
	decoder := json.NewDecoder(bytes.NewReader(reply.Body))
	decoder.UseNumber()
	err = decoder.Decode(reply)
	if err != nil && reply.Status == http.StatusOK {
		return nil, fmt.Errorf("the reply from %s is not a query's: %w", url, err)
	}
	return reply, nil
}

// Result is Decant's X-Decant-Result header.
func (r *Reply) Result() string { return r.Header.Get("X-Decant-Result") }

// Rewritten reports whether Decant answered from a view.
func (r *Reply) Rewritten() bool { return strings.Contains(r.Result(), "_REWRITE") }

// Err is why the query failed, or nil.
func (r *Reply) Err() error {
	switch {
	case len(r.Exceptions) > 0:
		return fmt.Errorf("error %d: %s", r.Exceptions[0].ErrorCode, r.Exceptions[0].Message)
	case r.Status != http.StatusOK:
		return fmt.Errorf("HTTP %d: %.500s", r.Status, r.Body)
	}
	return nil
}

// Tolerance is what two answers may differ in.
type Tolerance struct {
	// AnyOrder is for a query whose ORDER BY does not fix the order of its rows.
	AnyOrder bool
	// Relative gives some columns, by position, more than the 1e-9 of any double.
	Relative map[int]float64
	// Absolute is what some of those may differ by however near they are to zero.
	Absolute map[int]float64
}

// sameFailure reports whether two replies have the same HTTP status and error codes. Messages
// name requests and servers, and each server that fails repeats its code, so neither is compared.
func sameFailure(a, b *Reply) bool {
	return a.Status == b.Status && slices.Equal(a.errorCodes(), b.errorCodes())
}

func (r *Reply) errorCodes() []int {
	var codes []int
	for _, exception := range r.Exceptions {
		codes = append(codes, exception.ErrorCode)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// Diff describes the first difference between two replies, or gives nil. Two
// failures are the same answer if they have the same status and error codes.
func Diff(got, want *Reply, tolerance Tolerance) error {
	if got.Err() != nil || want.Err() != nil {
		if sameFailure(got, want) {
			return nil
		}
		return fmt.Errorf("got failure %v with HTTP %d, want %v with HTTP %d", got.Err(), got.Status, want.Err(), want.Status) //nolint:errorlint // one may be nil
	}
	a := got.ResultTable
	b := want.ResultTable
	switch {
	case !slices.Equal(a.DataSchema.ColumnNames, b.DataSchema.ColumnNames),
		!slices.Equal(a.DataSchema.ColumnDataTypes, b.DataSchema.ColumnDataTypes):
		return fmt.Errorf("got columns %v, want %v", a.DataSchema, b.DataSchema)
	case len(a.Rows) != len(b.Rows):
		return fmt.Errorf("got %d rows, want %d", len(a.Rows), len(b.Rows))
	case tolerance.AnyOrder:
		return tolerance.Contains(b.Rows, a.Rows)
	}
	for i := range a.Rows {
		if !tolerance.SameRow(a.Rows[i], b.Rows[i]) {
			return fmt.Errorf("row %d is %v, want %v", i+1, a.Rows[i], b.Rows[i])
		}
	}
	return nil
}

// Contains fails unless each of some has a row of its own in all.
func (t Tolerance) Contains(all, some [][]any) error {
	unmatched := map[string][][]any{}
	for _, row := range all {
		unmatched[t.exactCells(row)] = append(unmatched[t.exactCells(row)], row)
	}
	for _, row := range some {
		key := t.exactCells(row)
		i := slices.IndexFunc(unmatched[key], func(other []any) bool { return t.SameRow(row, other) })
		if i < 0 {
			return fmt.Errorf("got the row %v; the nearest wanted are %.300s", row, fmt.Sprint(unmatched[key]))
		}
		unmatched[key] = slices.Delete(unmatched[key], i, i+1)
	}
	return nil
}

func (t Tolerance) exactCells(row []any) string {
	var key strings.Builder
	for i, cell := range row {
		if !isReal(cell) && t.Relative[i] == 0 {
			fmt.Fprintf(&key, "%#v,", cell)
		}
	}
	return key.String()
}

// isReal tells 1.0 from 1, as clients do.
func isReal(cell any) bool {
	number, ok := cell.(json.Number)
	return ok && strings.ContainsAny(string(number), ".eE")
}

// SameRow reports whether two rows agree within the tolerance.
func (t Tolerance) SameRow(a, b []any) bool {
	for i := range min(len(a), len(b)) {
		x, isNumber := a[i].(json.Number)
		y, _ := b[i].(json.Number)
		inexact := isReal(x) && isReal(y) || t.Relative[i] > 0 && isNumber && y != ""
		if inexact {
			f, _ := x.Float64()
			g, _ := y.Float64()
			if math.Abs(f-g) > max(t.Absolute[i], max(t.Relative[i], 1e-9)*max(math.Abs(f), math.Abs(g))) {
				return false
			}
		} else if fmt.Sprintf("%T%[1]v", a[i]) != fmt.Sprintf("%T%[1]v", b[i]) {
			return false
		}
	}
	return len(a) == len(b)
}
