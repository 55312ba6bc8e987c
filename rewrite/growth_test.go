package rewrite_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/rewrite"
)

// repeated joins n copies of a text, with # for the number of each.
func repeated(n int, text, separator string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i+1))
	}
	return strings.Join(copies, separator)
}

func list(n int, text string) string { return repeated(n, text, ", ") }

// wideQueries each grow with n in another clause.
var wideQueries = map[string]func(n int) string{
	"computed": func(n int) string {
		return "SELECT k, " + list(n, "SUM(x) * # AS c#") + " FROM t GROUP BY k ORDER BY " + list(n, "c#")
	},
	"filtered": func(n int) string { return "SELECT " + list(n, "SUM(x) FILTER (WHERE n = #)") + " FROM t" },
	"cases":    func(n int) string { return "SELECT " + list(n, "SUM(CASE WHEN n = # THEN x ELSE 0 END)") + " FROM t" },
	"derived":  func(n int) string { return "SELECT " + list(n, "n + #") + ", SUM(x) FROM t GROUP BY n" },
	"distinct": func(n int) string { return "SELECT DISTINCT " + list(n, "n + #") + " FROM t" },
	"keys": func(n int) string {
		return "SELECT " + list(n, "n + # AS c#, (n + #) * 2") + ", SUM(x) FROM t GROUP BY " + list(n, "c#") + " ORDER BY " + list(n, "c#") + " LIMIT 10000"
	},
	"sorted keys": func(n int) string {
		return "SELECT SUM(x) FROM t GROUP BY " + list(n, "n + #") + " ORDER BY " + list(n, "n + #") + " LIMIT 10000"
	},
	"having": func(n int) string {
		return "SELECT k FROM t GROUP BY k HAVING " + repeated(n, "SUM(x) + # > 0", " AND ") + " ORDER BY SUM(x)"
	},
	"or":     func(n int) string { return "SELECT SUM(x) FROM t WHERE " + repeated(n, "n = #", " OR ") },
	"ranges": func(n int) string { return "SELECT SUM(x) FROM t WHERE " + repeated(n, "n BETWEEN #0 AND #5", " OR ") },
	"and":    func(n int) string { return "SELECT SUM(x) FROM t WHERE " + repeated(n, "n <> #", " AND ") },
	"times": func(n int) string {
		return "SELECT SUM(x) FROM t WHERE " + repeated(n, "(ts > #0 OR ts < #)", " AND ")
	},
	"both": func(n int) string {
		return "SELECT " + list(n, "SUM(n + #)") + " FROM t WHERE k IN (" + list(n, "'#'") + ")"
	},
	"subquery": func(n int) string {
		return "SELECT " + list(n, "SUM(c#)") + " FROM (SELECT " + list(n, "n + # AS c#") + " FROM t) AS s"
	},
}

// wideSetting is a cluster and query options, each of which has checks of its own.
type wideSetting struct {
	release pinot.Release
	options string
	nulls   bool
}

var wideSettings = map[string]wideSetting{
	"plain":       {release: pinot.Release{Major: 1, Minor: 5}},
	"old":         {release: pinot.Release{Minor: 11}},
	"multi-stage": {release: pinot.Release{Major: 1, Minor: 5}, options: "SET useMultistageEngine = true; ", nulls: true},
	"nulls":       {release: pinot.Release{Major: 1, Minor: 5}, options: "SET enableNullHandling = true; ", nulls: true},
}

func (s wideSetting) world(t testing.TB) (*world, *freshness.Table) {
	w := newWorld(10, 1)
	w.settings.Release, w.inventory.Table.Configs[0].Index.NullHandling = s.release, s.nulls
	w.addView(t, "CREATE MATERIALIZED VIEW daily AS SELECT DATETRUNC('day', ts) AS d, k, n, SUM(x) AS total FROM t GROUP BY d, k, n", 10)
	w.addView(t, "CREATE MATERIALIZED VIEW positive AS SELECT DATETRUNC('day', ts) AS d, n, SUM(x) AS total FROM t WHERE n > 0 GROUP BY d, n", 10)
	return w, w.table()
}

// Allocations stand in for time, since they are the same on a busy machine.
func TestPlanningGrowsNoFasterThanTheQuery(t *testing.T) {
	const narrow, wide = 100, 400 // both are long enough for the parser to measure their depth
	for settingName, setting := range wideSettings {
		w, table := setting.world(t)
		for name, query := range wideQueries {
			allocations := func(n int) float64 {
				text := setting.options + query(n)
				return testing.AllocsPerRun(1, func() { w.decide(t, table, text) })
			}
			// Only the other engine runs subqueries. A refusal would show nothing about planning.
			if miss := w.decide(t, table, setting.options+query(wide)).Miss; miss != nil && settingName == "plain" && name != "subquery" {
				t.Errorf("%s is forwarded: %v", name, miss)
			}
			if growth := allocations(wide) / allocations(narrow); growth > 1.2*wide/narrow {
				t.Errorf("%s, %s: %d times the query takes %.0f times the allocations", name, settingName, wide/narrow, growth)
			}
		}
	}
}

func TestAShortQueryCannotBindToAVastOne(t *testing.T) {
	w, table := wideSettings["plain"].world(t)
	nested := func(levels int, item string) string {
		return "SET useMultistageEngine = true; SELECT SUM(c) FROM " + strings.Repeat("(SELECT "+item+" FROM ", levels) +
			"(SELECT n AS c FROM t) AS s" + strings.Repeat(") AS s", levels)
	}
	aliased := func(n int) string {
		return "SELECT CASE WHEN n IN (" + list(n, "#") + ") THEN 1 ELSE 0 END AS c, SUM(x) FROM t GROUP BY c ORDER BY " + list(n, "c")
	}
	filtered := func(n int) string {
		return "SELECT " + list(n, "SUM(x) FILTER (WHERE n = #)") + " FROM t WHERE k IN (" + list(n, "'#'") + ")"
	}
	for name, test := range map[string]struct{ small, vast string }{
		"columns that double":  {nested(3, "c + c AS c"), nested(18, "c + c AS c")},
		"an alias used often":  {aliased(20), aliased(500)},
		"legs of a long WHERE": {filtered(20), filtered(500)},
	} {
		if miss := w.decide(t, table, test.small).Miss; miss != nil {
			t.Errorf("%s, when small: %v", name, miss)
		}
		if miss := w.decide(t, table, test.vast).Miss; miss == nil || !strings.Contains(miss.Detail, "200000") {
			t.Errorf("%s: got %.200v, want a refusal that names the limit", name, miss)
		}
	}
}

func TestPlanningStopsWhenTheClientLeavesOrTimeRunsOut(t *testing.T) {
	w, table := wideSettings["plain"].world(t)
	script, err := sql.Parse(wideQueries["keys"](2000))
	if err != nil {
		t.Fatal(err)
	}
	left, leave := context.WithCancel(t.Context())
	leave()
	for name, test := range map[string]struct {
		ctx     context.Context
		options string
	}{"the client has left": {left, ""}, "the query has a timeout": {t.Context(), "timeoutMs=1"}} {
		request := rewrite.Request{Select: script.Statement.(*sql.Select), Options: rewrite.ReadOptions(nil, test.options, false), Now: w.now}
		decision := rewrite.Decide(test.ctx, request, func(pinot.TableName) *freshness.Table { return table })
		if decision.Miss == nil || !strings.Contains(decision.Miss.Detail, "planning was stopped") {
			t.Errorf("%s: got %v, want planning stopped", name, decision.Miss)
		}
	}
}

// BenchmarkWideQueries reports how many times as long 3,000 columns or terms take as 300.
func BenchmarkWideQueries(b *testing.B) {
	for settingName, setting := range wideSettings {
		w, table := setting.world(b)
		for name, query := range wideQueries {
			b.Run(settingName+"/"+name, func(b *testing.B) {
				narrow, wide := setting.options+query(300), setting.options+query(3000)
				var narrowTime, wideTime time.Duration
				for b.Loop() {
					began := time.Now()
					for range 10 {
						w.decide(b, table, narrow)
					}
					between := time.Now()
					w.decide(b, table, wide)
					narrowTime, wideTime = narrowTime+between.Sub(began)/10, wideTime+time.Since(between)
				}
				b.ReportMetric(float64(wideTime)/float64(narrowTime), "wide/narrow")
				b.ReportMetric(wideTime.Seconds()*1000/float64(b.N), "wide-ms")
			})
		}
	}
}

func TestStepsAndTheirSetsHaveALimit(t *testing.T) {
	w := newWorld(10, 1)
	w.addView(t, `CREATE MATERIALIZED VIEW sets AS SELECT DATETRUNC('day', ts) AS d, n,
		DISTINCTCOUNT(u) AS users, DISTINCTCOUNTTHETASKETCH(u) AS about FROM t GROUP BY d, n`, 10)
	for name, call := range map[string]func(n int) string{
		"steps of a funnel": func(n int) string { return "FUNNELCOUNT(STEPS(" + list(n, "n = #") + "), CORRELATE_BY(u))" },
		"steps of a sketch": func(n int) string { return "DISTINCTCOUNTTHETASKETCH(u, '', " + list(n, "'n = #'") + ", '$1')" },
		"mentions of a set": func(n int) string {
			return "DISTINCTCOUNTTHETASKETCH(u, '', 'n = 1', 'SET_UNION(" + list(n, "$1") + ")')"
		},
	} {
		if miss := w.decide(t, w.table(), "SELECT "+call(64)+" FROM t").Miss; miss != nil {
			t.Errorf("64 %s: %.200v", name, miss)
		}
		miss := w.decide(t, w.table(), "SELECT "+call(65)+" FROM t").Miss
		if miss == nil || !strings.Contains(miss.Detail, "over 64") {
			t.Errorf("65 %s: got %.200v, want a refusal that names the limit", name, miss)
		}
	}
}
