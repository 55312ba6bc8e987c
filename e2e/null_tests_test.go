package e2e

import (
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

const (
	nullsOption = "enableNullHandling=true"
	bothOptions = multiStageOption + ";" + nullsOption
	sumWhere    = "SELECT SUM(x), COUNT(*) FROM @ WHERE "
	groupsWith  = "SELECT num, color, SUM(x) FROM @ GROUP BY num, color HAVING "

	countByDay    = "SELECT DATETRUNC('DAY', ts), SUM(x), COUNT(*) FILTER "
	filteredByDay = countByDay + "(WHERE num * 0 = 0) FROM @ GROUP BY 1"
)

// nullTests has each condition that Pinot applies to nulls by rules of its own, and
// then the nearest that a view serves.
var nullTests = []struct{ options, forwarded, served string }{
	{nullsOption, sumWhere + "NOT flag", sumWhere + "flag = false"},
	{nullsOption, sumWhere + "NOT (color = 'a')", sumWhere + "color <> 'a'"},
	{nullsOption, sumWhere + "num NOT BETWEEN 1 AND 4", sumWhere + "num NOT IN (1, 4)"},
	{nullsOption, countByDay + "(WHERE num - num = 0) FROM @ GROUP BY 1", filteredByDay},
	{nullsOption, "SELECT SUM(x), COUNT(*) FILTER (WHERE num <> 4) FROM @ WHERE color <> 'a'", "SELECT SUM(x), COUNT(*) FILTER (WHERE num <> 4) FROM @"},
	{nullsOption, countByDay + "(WHERE num * 0 = 0) FROM @ WHERE color <> 'a' GROUP BY 1", filteredByDay},
	{nullsOption, "SELECT SUM(x), COUNT(CASE WHEN 1 = 1 THEN NULL ELSE 1 END) FROM @", "SELECT SUM(x), COUNT(1) FROM @"},
	{bothOptions, sumWhere + "flag = false", sumWhere + "flag = true"},
	{bothOptions, groupsWith + "num >= num", groupsWith + "num >= 2"},
	{bothOptions, groupsWith + "'a' <> color OR 'b' <> color", groupsWith + "'a' <> color"},
	{bothOptions, groupsWith + "color IS NULL OR SUM(x) = 40", groupsWith + "color = 'b' OR SUM(x) = 40"},
	{multiStageOption, "SELECT COUNT(CAST(flag AS INT)), SUM(x) FROM @", "SELECT COUNT(flag), SUM(x) FROM @"},
	{multiStageOption, sumWhere + "flt <= 0.1 OR (flt = 0 OR flt NOT IN (0, 0))", sumWhere + "flt = 0 OR flt = 1.5"},
	{multiStageOption, sumWhere + "3 < num OR 3 >= num", sumWhere + "3 < num"},
	{multiStageOption, groupsWith + "num NOT BETWEEN 5 AND 3", groupsWith + "num BETWEEN 3 AND 5"},
	{multiStageOption, groupsWith + "COALESCE(num, 0) = 0", groupsWith + "num = 1"},
}

func TestConditionsOnNulls(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine and null handling")
	for name, edit := range map[string]func(schema, config object){
		"the table stores nulls": func(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} },
		"columns are nullable":   func(schema, _ object) { schema["enableColumnBasedNullHandling"] = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(t, c.newTable(t, tableSpec{dimensions: "flt FLOAT, num INT, color STRING, flag BOOLEAN", metrics: "x LONG", edit: edit}))
			// The second day's part has no value that passes the tests, and the table's segment has.
			r.table.upload(t, "rows", slices.Repeat([]object{
				{"flt": 0, "num": 1, "color": "a", "flag": true, "x": 1, "ts": day0}, {"flt": 1.5, "num": 4, "color": "b", "flag": false, "x": 2, "ts": day0},
				{"num": 9, "x": 4, "ts": day0}, {"x": 8, "ts": day0 + day},
			}, 40))
			for _, nulls := range []bool{false, true} {
				r.view("PROPERTIES ('nullHandlingEnabled' = '%t') AS SELECT DATETRUNC('DAY', ts) AS d, flt, num, color, flag, SUM(x) AS total "+
					"FROM $t GROUP BY d, flt, num, color, flag", nulls)
			}
			for _, text := range []string{ // these are served on one kind of table, or for another reason on none
				"SELECT color, COALESCE(MAX(flt), 0) FROM @ GROUP BY color",
				"SELECT color, AVG(CASE WHEN flt > 1 THEN num ELSE 0 END) FROM @ GROUP BY color",
			} {
				_, err := r.compare(t, answers.Query{SQL: strings.ReplaceAll(text, "@", r.table.name), Options: bothOptions})
				must(t, err)
			}
			for _, test := range nullTests {
				for text, result := range map[string]string{test.forwarded: "null_handling", test.served: rewritten} {
					if _, err := r.outcome(t, answers.Query{SQL: strings.ReplaceAll(text, "@", r.table.name), Options: test.options}, result); err != nil {
						t.Errorf("with %s: %v", test.options, err)
					}
				}
			}
		})
	}
}
