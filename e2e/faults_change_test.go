package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"decant/internal/pinot"
)

// manually keeps a view's buckets as they are until the test refreshes them.
const manually = "REFRESH MANUAL "

func TestKnownFaultsOfChangingTables(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	for name, run := range changeFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newTrial(t, c.newTable(t, faultSpec)))
		})
	}
}

// load uploads whole days, counted from 1 March, as one segment.
func (r trial) load(segment string, first, days int64, run int) {
	r.t.Helper()
	r.table.upload(r.t, segment, faultRows(march1+first*day, march1+(first+days)*day, 2*hour, run))
}

func (r trial) refresh(view string) {
	r.t.Helper()
	r.exec(r.t, "REFRESH MATERIALIZED VIEW %s", view)
}

// readsOnly checks that a query hits and reads no more than some rows, so that the
// view and not the base table gave the answer.
func (r trial) readsOnly(rows int64, sql string) {
	r.t.Helper()
	if got := r.gives(rewritten, "%s", sql).NumDocsScanned; got > rows {
		r.t.Errorf("%s\nread %d rows, want at most %d", sql, got, rows)
	}
}

const (
	faultsByDay   = "AS SELECT DATETRUNC('DAY', ts) AS d, SUM(x) AS total FROM $t GROUP BY d"
	faultsByMonth = "AS SELECT DATETRUNC('MONTH', ts) AS m, SUM(x) AS total FROM $t GROUP BY m"
	faultsTotal   = "SELECT COUNT(*), SUM(x) FROM $t"
)

var changeFaults = map[string]func(trial){
	"a stale bucket is read from the base table and merged into one row": func(r trial) {
		r.load("first", 0, 1, 5)
		r.load("second", 1, 1, 5)
		view := r.view(manually + faultsByDay)
		r.load("first", 0, 1, 6)
		r.awaitBuckets(r.t, view, 1, 1)
		r.gives("SPLIT_REWRITE", faultsTotal)
		r.gives("no_valid_buckets", faultsTotal+" WHERE ts < %d", march1+day)
		r.gives("no_valid_buckets", "SET materializedView='%s'; "+faultsTotal+" WHERE ts < %d", view, march1+day)
	},
	"a day added to or dropped from a month is followed": func(r trial) {
		r.load("first", 0, 1, 5)
		r.load("april", 31, 1, 5)
		view := r.view(manually + faultsByMonth)
		r.load("added", 9, 1, 5)
		r.soonGives("SPLIT_REWRITE", faultsTotal+" WHERE ts >= %d AND ts < %d", march1, april1)
		r.refresh(view)
		r.readsOnly(2, faultsTotal)
		r.table.deleteSegment(r.t, "first")
		r.soonGives("no_valid_buckets", faultsTotal+" WHERE ts < %d", april1)
		r.refresh(view)
		r.readsOnly(2, faultsTotal)
	},
	"a backfill before the first bucket appears, and a dropped day goes": func(r trial) {
		r.load("recent", 5, 1, 5)
		view := r.view(manually + faultsByDay)
		r.load("backfill", 0, 1, 5)
		r.gives("SPLIT_REWRITE", faultsTotal)
		r.refresh(view)
		r.readsOnly(2, faultsTotal)
		r.table.deleteSegment(r.t, "backfill")
		r.soonGives(rewritten, faultsTotal)
		r.refresh(view)
		r.readsOnly(1, faultsTotal)
	},
	"a backfill during the clean-up of its bucket is not lost": func(r trial) {
		r.load("old", 0, 1, 5)
		r.load("recent", 1, 1, 5)
		view := r.view(faultsByDay)
		r.table.deleteSegment(r.t, "old")
		r.load("again", 0, 1, 7)
		r.soonGives("FULL_REWRITE", faultsTotal+" WHERE ts >= %d AND ts < %d", march1, march1+day)
		if got := r.describe(r.t, view).Runtime.WatermarkMs; got != march1+2*day {
			r.t.Errorf("the watermark is %d, want the end of the data at %d", got, march1+2*day)
		}
	},
	"a backfill across zoned buckets reaches them all": func(r trial) {
		const byPragueDay = "SELECT DATETRUNC('DAY', ts, 'MILLISECONDS', 'Europe/Prague') AS d, SUM(x) AS total FROM $t GROUP BY d"
		r.load("first", 28, 1, 5) // the clocks go forward
		view := r.view(manually + "AS " + byPragueDay)
		r.load("backfill", 27, 2, 4)
		r.soonGives(rewritten, byPragueDay)
		r.refresh(view)
		r.readsOnly(3, byPragueDay)
	},
	"a repeated hour is built once for each time that it passes": func(r trial) {
		const quarter = "DATETIMECONVERT(ts, '1:MILLISECONDS:EPOCH', '1:MILLISECONDS:EPOCH', '15:MINUTES')"
		const onTheClock = "SELECT toDateTime(%s, 'yyyy-MM-dd HH:mm', 'Europe/Vienna') AS wall, SUM(x) FROM $t GROUP BY wall LIMIT 100"
		r.table.upload(r.t, "summer", faultRows(clocksBack-2*hour, clocksBack, hour/12, 3))
		view := r.view(manually+"PROPERTIES ('bucketTimePeriod' = '2h') AS SELECT %s AS q, SUM(x) AS total FROM $t GROUP BY q", quarter)
		r.table.upload(r.t, "winter", faultRows(clocksBack, clocksBack+hour, hour/12, 3))
		r.refresh(view)
		r.readsOnly(12, r.fill(onTheClock, quarter))
		r.readsOnly(12, "SELECT DATETRUNC('HOUR', ts, 'MILLISECONDS', 'Europe/Vienna') AS h, SUM(x) FROM $t GROUP BY h")
	},
	"each side of a join gets its own rows": func(r trial) {
		r.needs(r.t, 1, 2, "a multi-stage engine that runs this")
		r.load("built", 0, 1, 5)
		r.view(manually + faultsByDay)
		r.load("unbuilt", 1, 1, 5)
		// This engine may see a new segment a moment after the other.
		r.settle(r.t, "SPLIT_REWRITE", "SET useMultistageEngine=true; SELECT a.s, b.s FROM (SELECT SUM(x) AS s FROM %s WHERE ts < %d) a "+
			"CROSS JOIN (SELECT SUM(x) AS s FROM %[1]s WHERE ts >= %[2]d) b", r.table.name, march1+day)
	},
	"a missing part of the view is noticed in a split": func(r trial) {
		r.load("days", 0, 2, 5)
		storage, _ := pinot.TableName(r.describe(r.t, r.view(manually+faultsByDay)).Definition.StorageTableName).SplitType()
		parts, err := r.client.SegmentNames(r.t.Context(), storage, pinot.Offline)
		must(r.t, err)
		(&table{cluster: r.cluster, name: string(storage)}).deleteSegment(r.t, slices.Min(parts))
		// Decant's sweep or its memory may get there first, so any outcome will do.
		r.gives("", faultsTotal)
		r.soonGives("FULL_REWRITE", faultsTotal+" WHERE ts >= %d AND ts < %d", march1, march1+day)
	},
	"later changes of settings take effect": func(r trial) {
		r.load("days", 0, 1, 5)
		view := r.view(faultsByDay)
		r.exec(r.t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('stalenessThresholdMs' = '1000')", view)
		r.gives("view_too_old", faultsTotal)
		r.exec(r.t, "ALTER MATERIALIZED VIEW %s SET PROPERTIES ('stalenessThresholdMs' = '0')", view)
		r.gives(rewritten, faultsTotal)
	},
	"a table that overrides expressions is left to Pinot": func(r trial) {
		r.load("days", 0, 1, 5)
		r.view(faultsByDay)
		r.gives(rewritten, faultsTotal)
		r.configure(object{"expressionOverrideMap": object{"sum(x)": "sum(n)"}})
		r.soonGives("table_settings", faultsTotal)
	},
	"a table that approximates distinct counts gets Pinot's estimate": func(r trial) {
		const distinct = "SELECT DISTINCTCOUNT(k) FROM $t WHERE n > 0"
		r.load("days", 0, 1, 9)
		r.view("AS SELECT k, n, SUM(x) AS total FROM $t GROUP BY k, n")
		r.gives(rewritten, distinct)
		r.configure(object{"useApproximateFunction": true})
		r.soonGives("table_settings", distinct)
		r.gives(rewritten, faultsTotal)
	},
}

// configure sets the table's query config.
func (r trial) configure(query object) {
	r.t.Helper()
	r.table.config["query"] = query
	r.table.call(r.t, http.MethodPut, "/tables/"+r.table.name, r.table.config)
}

func TestChoiceOfView(t *testing.T) {
	t.Parallel()
	tb := realPinot(t).newTable(t, faultSpec)
	tb.upload(t, "days", faultRows(march1, march1+6*day, 2*hour, 30))
	r := newTrial(t, tb)
	hourly := r.view(oneYear + "SELECT DATETRUNC('HOUR', ts) AS h, k, SUM(x) AS total FROM $t GROUP BY h, k")
	daily := r.view(oneYear + "SELECT DATETRUNC('DAY', ts) AS d, k, SUM(x) AS total FROM $t GROUP BY d, k")
	users := r.view("AS SELECT u, SUM(x) AS total FROM $t GROUP BY u")
	lines := func(r trial, got []string, want ...string) {
		r.t.Helper()
		for _, text := range want {
			if !slices.ContainsFunc(got, func(line string) bool { return strings.Contains(line, text) }) {
				r.t.Errorf("no line has %q:\n%s", text, strings.Join(got, "\n"))
			}
		}
	}
	for name, run := range map[string]func(trial){
		"the cheapest view answers": func(r trial) {
			r.gives("view="+daily, "SELECT k, SUM(x) FROM $t GROUP BY k")
			lines(r, r.explained("SELECT k, SUM(x) FROM $t GROUP BY k", "unused"), hourly+": not_chosen")
		},
		"a view that does not halve the rows is passed over": func(r trial) {
			r.gives("not_worthwhile", "SELECT SUM(x) FROM $t WHERE u > 'user4'")
		},
		"the option picks a view whatever it costs": func(r trial) {
			r.gives("view="+users, "SET materializedView='%s'; SELECT SUM(x) FROM $t WHERE u > 'user4'", users)
			r.gives("view="+hourly, "SET materializedView='%s'; SELECT k, SUM(x) FROM $t GROUP BY k", hourly)
			r.gives("column_missing", "SET materializedView='%s'; SELECT k, SUM(x) FROM $t GROUP BY k", users)
			r.gives("not_chosen", "SET materializedView='absent'; SELECT k, SUM(x) FROM $t GROUP BY k")
		},
		"days, hours and the rest each have their source": func(r trial) {
			sql := r.fill("SELECT SUM(x) FROM $t WHERE ts >= %d AND ts < %d", march1+20*hour+10, march1+4*day+4*hour)
			// Three days and three hours of four keys each, and the 20 rows of a part of an hour.
			r.readsOnly(3*4+3*4+20, sql)
			lines(r, r.explained(sql, "range"), "21:00:00Z): base table", "2026-03-02T00:00:00Z): view "+hourly,
				"2026-03-05T00:00:00Z): view "+daily, "2026-03-05T04:00:00Z): view "+hourly)
		},
		"the explanation says what each view lacks": func(r trial) {
			lines(r, r.explained("SELECT DATETRUNC('HOUR', ts) AS h, MAX(x) FROM $t WHERE k = 'a' GROUP BY h", "unused"),
				"grain_too_coarse: view "+daily+" has a grain of 1 day", "aggregate_missing: view "+hourly+" stores nothing that gives MAX(",
				"column_missing: view "+users+" has no column k")
		},
	} {
		t.Run(name, func(t *testing.T) { run(trial{r.decant, t, tb}) })
	}
}
