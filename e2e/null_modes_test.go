package e2e

import (
	"slices"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/verify/answers"
)

func TestOneViewServesBothNullModes(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 5, "tests for nulls inside an aggregate")
	tb := c.newTable(t, tableSpec{
		dimensions: "color STRING, size INT, buyer STRING", metrics: "x LONG",
		edit: func(schema, _ object) { schema["enableColumnBasedNullHandling"] = true },
	})
	// The text "null" is the default of color, and so the twin of a null.
	tb.upload(t, "rows", slices.Repeat([]object{
		{"color": "red", "size": 3, "buyer": "a", "x": 5, "ts": day0}, {"color": "red", "buyer": "b", "ts": day0},
		{"color": "null", "size": 1, "buyer": "c", "x": 2, "ts": day0}, {"size": 8, "x": 7, "ts": day0},
		{"color": "blue", "buyer": "a", "ts": day0 + day},
	}, 20))
	const definition = "AS SELECT DATETRUNC('DAY', ts) AS d, color, SUM(x) AS total, COUNT(x) AS known, MIN(x) AS least, AVG(size) AS mean, DISTINCTCOUNTHLL(buyer) AS buyers FROM %s GROUP BY d, color"
	const grouped = "SELECT color, COUNT(*), SUM(x), MIN(x), AVG(size), COUNT(x) FROM @ GROUP BY color"
	nullModes := []string{nullsOption, nullsOption + ";serverReturnFinalResult=false", bothOptions}
	everyMode := append([]string{"", multiStageOption}, nullModes...)

	for _, memory := range []app.Size{0, 8 << 20} {
		d := c.startDecant(t, func(config *app.Config) { config.Memory = memory })
		plain := d.build(t, definition, tb.name)
		heeding := d.build(t, "PROPERTIES ('nullHandlingEnabled' = 'true') "+definition, tb.name)
		for _, test := range []struct {
			view, sql, result string
			modes             []string
		}{
			{plain, grouped, rewritten, everyMode},
			{plain, "SELECT SUM(x), COUNT(*) FROM @ WHERE color IS NULL", rewritten, everyMode},
			{plain, "SELECT SUM(x), COUNT(*) FROM @ WHERE color <> 'red'", rewritten, everyMode},
			{plain, "SELECT SUM(x), COUNT(*) FROM @ WHERE color IN ('null', 'blue')", rewritten, everyMode},
			{plain, "SELECT DISTINCTCOUNTHLL(buyer) FROM @ WHERE color = 'red'", rewritten, everyMode},
			{plain, "SELECT color, DISTINCTCOUNTHLL(buyer) FROM @ GROUP BY color", "null_handling", nullModes},
			{heeding, grouped, rewritten, nullModes},
			{heeding, "SELECT color, COUNT(*) FROM @ GROUP BY color", rewritten, everyMode},
			{heeding, "SELECT color, SUM(x) FROM @ GROUP BY color", "null_handling", []string{""}},
		} {
			for _, mode := range test.modes {
				query := answers.Query{SQL: strings.ReplaceAll(test.sql, "@", tb.name), Options: mode + ";materializedView=" + test.view}
				eventually(t, func() error {
					got, err := d.outcome(t, query, test.result)
					if err != nil {
						t.Errorf("with %s and a memory of %v: %v", query.Options, memory, err)
					}
					return unless(err != nil || memory == 0 || !got.Rewritten() || fromMemory(got), "%s with %s is not read from memory", query.SQL, query.Options)
				})
			}
		}
	}
}
