package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// The tests here and in faults_change_test.go are kinds of wrong answer that other
// systems' materialized views have given.

const (
	march1   = day0 + 6*day // 2026
	april1   = march1 + 31*day
	oneYear  = "PROPERTIES ('bucketTimePeriod' = '365d') AS "
	nullsToo = "PROPERTIES ('bucketTimePeriod' = '365d', 'nullHandlingEnabled' = 'true') AS "
	// Vienna's clocks went back at this time, 2025-10-26T01:00:00Z.
	clocksBack = day0 - 120*day + hour
)

var faultSpec = tableSpec{
	dimensions: "k STRING, n INT, u STRING, tags STRING[]", metrics: "x INT",
	edit: func(_, config object) { config["tableIndexConfig"] = object{"nullHandlingEnabled": true} },
}

// faultRows makes a run of rows at the start of each step in [from, to). The first of
// a run is on the step itself. Keys and metrics are sometimes null.
func faultRows(from, to, step int64, run int) (rows []object) {
	random := rand.New(rand.NewPCG(9, uint64(from)))
	for start := from; start < to; start += step {
		for i := range run {
			row := object{
				"ts": start + int64(i), "k": []any{"a", "a", "b", "c", nil}[random.IntN(5)], "n": random.IntN(3),
				"u": fmt.Sprint("user", random.IntN(50_000)), "tags": []string{"red", "green", "blue"}[:1+random.IntN(3)],
			}
			if random.IntN(6) > 0 {
				row["x"] = random.IntN(1000)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// trial is a Decant of its own and a table, which its SQL calls $t.
type trial struct {
	*decant
	t     *testing.T
	table *table
}

func newTrial(t *testing.T, tb *table) trial { return trial{tb.startDecant(t), t, tb} }

func (r trial) fill(format string, args ...any) string {
	return strings.ReplaceAll(fmt.Sprintf(format, args...), "$t", r.table.name)
}

func (r trial) view(format string, args ...any) string {
	r.t.Helper()
	return r.build(r.t, "%s", r.fill(format, args...))
}

func (r trial) gives(result, format string, args ...any) *answers.Reply {
	r.t.Helper()
	return r.expect(r.t, result, "%s", r.fill(format, args...))
}

func (r trial) soonGives(result, format string, args ...any) {
	r.t.Helper()
	r.settle(r.t, result, "%s", r.fill(format, args...))
}

// refuses checks that a definition is an error that says something.
func (r trial) refuses(saying, definition string) {
	r.t.Helper()
	name := unique("v")
	r.created = append(r.created, name)
	reply := r.query(r.t, answers.Query{SQL: r.fill("CREATE MATERIALIZED VIEW %s %s", name, definition)})
	if reply.Status != http.StatusBadRequest || !strings.Contains(reply.Err().Error(), saying) {
		r.t.Errorf("%s\ngot HTTP %d, %v; want a refusal that says %q", definition, reply.Status, reply.Err(), saying)
	}
}

func TestKnownFaults(t *testing.T) {
	t.Parallel()
	tb := realPinot(t).newTable(t, faultSpec)
	tb.upload(t, "march", faultRows(march1+20*day, april1, 5*hour, 40))
	tb.upload(t, "april", faultRows(april1, april1+10*day, 3*hour, 40))
	t.Run("one hourly view", func(t *testing.T) {
		r := newTrial(t, tb)
		r.view(oneYear + `SELECT DATETRUNC('HOUR', ts) AS h, k, n, SUM(x) AS total, COUNT(x) AS known, SUM(x) / COUNT(*) AS mean,
			DISTINCTCOUNTHLL(u) AS users FROM $t GROUP BY 1, 2, 3`)
		for name, run := range queryFaults {
			t.Run(name, func(t *testing.T) { run(trial{r.decant, t, tb}) })
		}
	})
	for name, run := range definitionFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newTrial(t, tb))
		})
	}
}

var queryFaults = map[string]func(trial){
	"a count of no rows is zero": func(r trial) {
		r.gives(rewritten, "SELECT COUNT(*) FROM $t WHERE k = 'absent'")
		r.gives(rewritten, "SELECT COUNT(*), SUM(x), AVG(x), DISTINCTCOUNTHLL(u) FROM $t WHERE k = 'absent'")
	},
	"an aggregate of a key weighs each group by its rows": func(r trial) {
		r.gives(rewritten, "SELECT SUM(CASE WHEN n = 1 THEN 1 ELSE 0 END), SUM(n), AVG(n), COUNT(n) FROM $t")
		r.gives(r.ifOld("query_failed", rewritten), "SELECT SUM(CASE WHEN n = 1 THEN 1 END) FROM $t")
	},
	"stored ratios are not added up": func(r trial) {
		r.gives(rewritten, "SELECT DATETRUNC('DAY', ts), SUM(x) / COUNT(*), AVG(x) FROM $t GROUP BY DATETRUNC('DAY', ts) LIMIT 100")
	},
	"without null handling a count of a column counts its nulls": func(r trial) {
		r.gives(rewritten, "SELECT k, COUNT(*), COUNT(x) FROM $t GROUP BY k")
	},
	"a view without null handling skips nulls for a query with it": func(r trial) {
		r.gives(r.ifOld("null_handling", rewritten), "SET enableNullHandling=true; SELECT COUNT(x), SUM(x) FROM $t WHERE k = 'a'")
	},
	"a sketch of another precision is not merged": func(r trial) {
		r.gives(rewritten, "SELECT DISTINCTCOUNTHLL(u, 8) FROM $t WHERE ts > %d", april1)
		r.gives("aggregate_missing", "SELECT DISTINCTCOUNTHLL(u, 12) FROM $t WHERE ts > %d", april1)
		r.gives("aggregate_missing", "SELECT DISTINCTCOUNT(u) FROM $t WHERE ts > %d", april1)
	},
	"a filter on a group key is kept": func(r trial) {
		r.gives(rewritten, "SELECT DATETRUNC('DAY', ts), k, COUNT(*) FROM $t WHERE k = 'a' GROUP BY DATETRUNC('DAY', ts), k LIMIT 100")
		r.gives(rewritten, "SELECT DATETRUNC('DAY', ts), COUNT(*) FROM $t WHERE k = 'a' GROUP BY DATETRUNC('DAY', ts), k LIMIT 100")
	},
	"a limit applies once, after merging": func(r trial) {
		const top = "SELECT k, n, SUM(x) FROM $t WHERE ts > %d GROUP BY k, n ORDER BY SUM(x) DESC"
		r.gives("SPLIT_REWRITE", top+" LIMIT 3", april1+5)
		r.gives("SPLIT_REWRITE", top+" LIMIT 5 OFFSET 3", april1+5)
		r.gives("SPLIT_REWRITE", top, april1+5) // 12 groups, and a default of 10
	},
	"an inclusive bound on a grain's edge takes one millisecond": func(r trial) {
		r.gives("SPLIT_REWRITE", "SELECT COUNT(*), SUM(x) FROM $t WHERE ts BETWEEN %d AND %d", april1, april1+8*day)
		r.gives("SPLIT_REWRITE", "SELECT COUNT(*), SUM(x) FROM $t WHERE ts > %d AND ts < %d", april1, april1+8*day)
	},
	"days in another zone are whole across the seam and a clock change": func(r trial) {
		const madrid = "DATETRUNC('DAY', ts, 'MILLISECONDS', 'Europe/Madrid')"
		r.gives("SPLIT_REWRITE", "SELECT %s, COUNT(*) FROM $t WHERE ts <= %d GROUP BY %[1]s LIMIT 100", madrid, april1+2*day+20)
	},
	"a zone off the grain is refused": func(r trial) {
		r.gives("grain_too_coarse", "SELECT %s, COUNT(*) FROM $t GROUP BY %[1]s LIMIT 100", "DATETRUNC('DAY', ts, 'MILLISECONDS', 'Asia/Kolkata')")
	},
	"an aggregate in HAVING alone counts base rows": func(r trial) {
		r.gives(rewritten, "SELECT k, SUM(x) FROM $t GROUP BY k HAVING COUNT(1) > 1500")
		r.gives(rewritten, "SELECT k, SUM(x) FROM $t GROUP BY k HAVING AVG(n) > 1")
		r.gives("aggregate_missing", "SELECT k, SUM(x) FROM $t GROUP BY k HAVING MAX(x) > 5")
	},
	"a count in HAVING or ORDER BY alone merges across a split": func(r trial) {
		r.gives("SPLIT_REWRITE", "SELECT k, SUM(x) FROM $t WHERE ts > %d GROUP BY k HAVING COUNT(*) > 1000", april1+5)
		r.gives("SPLIT_REWRITE", "SELECT k, SUM(x) FROM $t WHERE ts > %d GROUP BY k ORDER BY COUNT(*), k", april1+5)
	},
	"a time key has one type on both sides of a split": func(r trial) {
		for _, key := range []string{"DATETRUNC('DAY', ts)", "toEpochDays(ts) * 86400000", "CAST(DATETRUNC('DAY', ts) AS TIMESTAMP)"} {
			r.gives("SPLIT_REWRITE", "SELECT %s, SUM(x) FROM $t WHERE ts > %d GROUP BY %[1]s LIMIT 100", key, april1+5)
		}
	},
	"names and types are the query's and not the view's": func(r trial) {
		r.gives(rewritten, "SELECT k, COUNT(*), SUM(x), SUM(x) AS known FROM $t GROUP BY k")
		r.gives(rewritten, "SELECT k, AVG(x) AS u FROM $t GROUP BY k")
	},
	"a multi-value column is not read from a view that lacks it": func(r trial) {
		r.gives("column_missing", "SELECT tags, SUM(x) FROM $t GROUP BY tags")
		r.gives("column_missing", "SELECT SUM(x) FROM $t WHERE tags = 'blue'")
	},
	"a type suffix names the same table": func(r trial) {
		r.gives(rewritten, "SELECT k, SUM(x) FROM $t_OFFLINE GROUP BY k")
		r.gives("table_settings", "SELECT k, SUM(x) FROM $t_REALTIME GROUP BY k")
	},
}

// ifOld picks by release.
func (r trial) ifOld(old, current string) string {
	if r.release.AtLeast(1, 2) {
		return current
	}
	return old
}

var definitionFaults = map[string]func(trial){
	"a view that drops groups or holds a row twice answers no query": func(r trial) {
		r.view("AS SELECT k, SUM(x) AS total FROM $t GROUP BY k HAVING SEGMENTPARTITIONEDDISTINCTCOUNT(n) > 1")
		for _, totals := range []string{"ROLLUP", "CUBE"} {
			if definition := "AS SELECT k, n, SUM(x) AS total FROM $t GROUP BY " + totals + "(k, n)"; r.release.AtLeast(1, 2) {
				r.view("%s", definition)
			} else {
				r.refuses("cannot run", definition)
			}
		}
		r.gives("by_name_only", "SELECT SUM(x) FROM $t")
	},
	"a multi-value key does not count a row twice": func(r trial) {
		r.view("AS SELECT tags, SUM(x) AS total FROM $t GROUP BY tags")
		r.gives(rewritten, "SELECT SUM(x) FROM $t")
	},
	"a view's limit does not cut its groups": func(r trial) {
		r.view("AS SELECT k, n, SUM(x) AS total FROM $t GROUP BY k, n LIMIT 3")
		r.gives(rewritten, "SELECT k, n, SUM(x) FROM $t GROUP BY k, n LIMIT 100")
	},
	"declared types do not narrow what is stored": func(r trial) {
		r.refuses("users", "(k STRING, users STRING) AS SELECT k, DISTINCTCOUNTRAWHLL(u) AS users FROM $t GROUP BY k")
		r.refuses("cannot be FLOAT", "(k STRING, total FLOAT) AS SELECT k, SUM(x * 100003) AS total FROM $t GROUP BY k")
	},
	"a wrong time multiplier moves no rows": func(r trial) {
		r.view(oneYear + "SELECT toEpochDays(ts) * 3600000 AS d, SUM(x) AS total FROM $t GROUP BY 1")
		r.gives(rewritten, "SELECT SUM(x) FROM $t WHERE ts >= %d", april1+2*day)
	},
	"neither OR nor a comment escapes a build's time range": func(r trial) {
		r.view("PROPERTIES ('bucketTimePeriod' = '14d') AS SELECT DATETRUNC('DAY', ts) AS d, k, SUM(x) AS total FROM $t\n" +
			"WHERE k = 'a' OR k = 'b' -- two keys\nGROUP BY d, k")
		r.gives(rewritten, "SELECT k, COUNT(*), SUM(x) FROM $t WHERE k IN ('b', 'a') GROUP BY k")
		r.gives("filter_not_implied", "SELECT k, SUM(x) FROM $t WHERE k <> 'a' GROUP BY k")
	},
	"a view by month keeps a partial first month": func(r trial) {
		r.view("AS SELECT DATETRUNC('MONTH', ts) AS m, SUM(x) AS total FROM $t_OFFLINE GROUP BY m")
		r.gives("SPLIT_REWRITE", "SELECT DATETRUNC('MONTH', ts), SUM(x) FROM $t WHERE ts >= %d GROUP BY DATETRUNC('MONTH', ts)", march1+25*day)
	},
	"days of one zone do not answer for another": func(r trial) {
		const tokyo, byDay = "DATETRUNC('DAY', ts, 'MILLISECONDS', 'Asia/Tokyo')", "SELECT %s AS d, SUM(x) AS total FROM $t GROUP BY d"
		utc := r.view(oneYear+byDay, "DATETRUNC('DAY', ts)")
		r.gives("grain_too_coarse", byDay+" LIMIT 100", tokyo)
		zoned := r.view(oneYear+byDay, tokyo)
		r.gives("view="+zoned, byDay+" LIMIT 100", tokyo)
		r.gives("grain_too_coarse", "SET materializedView='%s'; "+byDay+" ORDER BY d", zoned, "DATETRUNC('DAY', ts)")
		r.gives("view="+utc, byDay+" LIMIT 100", "DATETRUNC('DAY', ts)")
	},
	"with null handling nulls stay null": func(r trial) {
		r.needs(r.t, 1, 2, "sound null handling")
		const nulls = "SET enableNullHandling=true; SET serverReturnFinalResult=false; "
		heeding := r.view(nullsToo + "SELECT DATETRUNC('DAY', ts) AS d, k, COUNT(x) AS known, MIN(x) AS low FROM $t GROUP BY d, k")
		r.gives(rewritten, nulls+"SELECT k, COUNT(*), COUNT(x), MIN(x) FROM $t WHERE ts > %d GROUP BY k", april1+5)
		r.gives(rewritten, nulls+"SELECT COUNT(*), COUNT(x) FROM $t WHERE k IS NULL")
		r.gives(rewritten, "SELECT k, COUNT(x) FROM $t GROUP BY k")
		r.gives("null_handling", "SET materializedView='%s'; SELECT k, MIN(x) FROM $t GROUP BY k", heeding)
		r.view("PROPERTIES ('nullHandlingEnabled' = 'true') AS SELECT COUNT(x) AS known FROM $t WHERE x > 0")
		r.gives(rewritten, nulls+"SELECT COUNT(x) FROM $t WHERE x > 0")
	},
}

// explained gives the lines of EXPLAIN REWRITE whose step is one of kinds.
func (r trial) explained(sql string, kinds ...string) (lines []string) {
	r.t.Helper()
	for _, row := range r.exec(r.t, "EXPLAIN REWRITE %s", r.fill("%s", sql)).ResultTable.Rows {
		if slices.Contains(kinds, row[0].(string)) {
			lines = append(lines, fmt.Sprintf("%v: %v", row[1], row[2]))
		}
	}
	return lines
}
