package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// fields gives every table the same columns.
func fields(sql.TableName) []pinot.Field {
	return []pinot.Field{
		{Name: "k", Type: pinot.String}, {Name: "n", Type: pinot.Int}, {Name: "x", Type: pinot.Double}, {Name: "price", Type: pinot.BigDecimal},
		{Name: "ts", Type: pinot.Timestamp}, {Name: "timestamp", Type: pinot.Timestamp}, {Name: "shipped", Type: pinot.String},
		{Name: "ms", Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH"}, {Name: "secs", Type: pinot.Long, Format: "1:SECONDS:EPOCH"},
		{Name: "ymd", Type: pinot.Int, Format: "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd"},
	}
}

// TestCases runs the files in testdata, in which each line is a query; -rewrite regenerates their output.
func TestCases(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				fmt.Fprintf(&out, "%s\n    %s\n", line, show(t, line))
			}
			return out.String()
		})
	})
}

// show translates a query. It checks that the query is left as it was, that Pinot's grammar takes the
// result, and that the result needs no translation.
func show(t *testing.T, text string) string {
	script, err := sql.ParsePostgres(text)
	if err != nil {
		return "error " + err.Error()
	}
	before := script.Query().String()
	translation, err := Translate(script.Query(), fields)
	if after := script.Query().String(); after != before {
		t.Errorf("translating changed %s to %s", before, after)
	}
	if err != nil {
		return "error " + err.Error()
	}
	translated := translation.Query.String()
	strict, err := sql.Parse(translated)
	if err != nil {
		t.Fatalf("%s: %v", translated, err)
	}
	if again, err := Translate(strict.Query(), fields); err != nil || again.Query.String() != translated {
		t.Errorf("%s is translated again, to %v (%v)", translated, again.Query, err)
	}
	if translated == before && !script.Postgres {
		translated = "unchanged"
	}
	return strings.Join(append([]string{translated}, translation.Warnings...), "\n    warning: ")
}
