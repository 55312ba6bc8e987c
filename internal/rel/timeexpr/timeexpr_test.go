package timeexpr

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// TestAnalysis runs the files in testdata. Each command takes one expression over
// the column ts on each line, and the arguments type, format, offset (the broker's,
// in hours) and multistage.
func TestAnalysis(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			dataType, format, offset := "LONG", "1:MILLISECONDS:EPOCH", 0
			d.MaybeScanArgs(t, "type", &dataType)
			d.MaybeScanArgs(t, "format", &format)
			d.MaybeScanArgs(t, "offset", &offset)
			column, err := ColumnOf(pinot.Field{Name: "ts", Type: pinot.DataType(dataType), Format: format})
			if err != nil {
				return err.Error()
			}
			dialect := Dialect{Profile: quirk.ProfileOf(quirk.Release{Major: 1, Minor: 5}, d.HasArg("multistage")), Zone: pinot.FixedZone(timerange.Span(offset) * timerange.Hour)}
			var out strings.Builder
			for line := range strings.SplitSeq(d.Input, "\n") {
				e, err := sql.ParseExpr(line)
				if err != nil {
					t.Fatal(err)
				}
				describe := map[string]func(Column, sql.Expr, Dialect) string{"clock": describeClock, "bounds": describeBounds}[d.Cmd]
				fmt.Fprintf(&out, "%s\n    %s\n", line, describe(column, PinNow(e, now), dialect))
			}
			return out.String()
		})
	})
}

// now is 2026-03-10T12:30:00Z.
const now = 1773145800000

func describeClock(column Column, e sql.Expr, dialect Dialect) string {
	switch clock, ok := column.Clock(e, dialect); {
	case !ok:
		return "not a rounding of time"
	case clock.belowMillisecond():
		return "changes within a millisecond"
	case clock.Distinct():
		return "one value for each " + clock.Grain.String()
	default:
		return "constant over each " + clock.Grain.String()
	}
}

func describeBounds(column Column, e sql.Expr, dialect Dialect) string {
	if operation, ok := e.(*sql.Operation); ok {
		p, err := column.Compare(operation, dialect)
		if err != nil {
			return "inexact in Pinot"
		}
		if p != nil && p.Disputed {
			return "{" + p.Surely.String() + "}, and in Pinot perhaps {" + p.Maybe.Minus(p.Surely).String() + "}"
		}
	}
	return "{" + column.Bounds(e, dialect).String() + "}"
}
