package e2e

import (
	"fmt"
	"slices"
	"testing"
)

func TestFiltersImpliedOnTimestampsAndFloats(t *testing.T) {
	t.Parallel()
	const missed = "filter_not_implied"
	tb := realPinot(t).newTable(t, tableSpec{dimensions: "seen TIMESTAMP, flt FLOAT", metrics: "x LONG"})
	var rows []object
	for i, flt := range []any{0.1, 0.25, 0.5, 0.50000006, 0.75, 2, nil} {
		for _, seen := range []any{day0 - 1, day0, day0 + 1, day0 + day, nil} {
			rows = append(rows, object{"ts": day0, "seen": seen, "flt": flt, "x": i + len(rows)})
		}
	}
	tb.upload(t, "rows", slices.Repeat(rows, 5))
	for filter, queries := range map[string]map[string]string{
		"seen > '2026-02-23 00:00:00'": {
			"seen >= '2026-02-24 00:00:00'":          rewritten,
			fmt.Sprint("seen >= ", day0+1):           rewritten,
			fmt.Sprint("seen >= ", day0):             missed,
			fmt.Sprint("seen <> ", day0):             missed,
			fmt.Sprint("x > 9 OR seen > ", day0+day): missed,
		},
		"flt > 0.5": {"flt >= 0.75": rewritten, "flt IN (0.75, 2)": rewritten, "flt >= 0.5": missed, "flt >= 0.50000001": missed},
	} {
		t.Run(filter, func(t *testing.T) {
			r := newTrial(t, tb)
			r.view("AS SELECT seen, flt, SUM(x) AS total FROM $t WHERE %s GROUP BY seen, flt", filter)
			for where, result := range queries {
				r.gives(result, "SELECT COUNT(*), SUM(x) FROM $t WHERE %s", where)
			}
		})
	}
}
