package e2e

import (
	"flag"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"testing"

	"decant/internal/aggregate"
)

// The aggregates in this file cost a build a query each, so they have a view of their own, with few keys.

var onlyRichViews = flag.Bool("rich", false, "have TestDifferential make only views of the costlier aggregates and of multi-value keys")

// limits says which views and queries cannot have an aggregate.
type limits int

const (
	noNullHandling limits = 1 << iota
	noArrayKey
	// onlyGroups is for the totals on which Pinot throws if one segment has no matching row.
	onlyGroups
)

type richMeasure struct {
	storedMeasure
	limits limits
}

func rich(feature string, p precision, modern bool, l limits, stored string, answers ...string) richMeasure {
	return richMeasure{storedMeasure{feature: feature, precision: p, modern: modern, stored: strings.Split(stored, "; "), answers: answers}, l}
}

// richMeasures also read the dimensions, which have the extreme values. A $step is filled in for each query.
var richMeasures = []richMeasure{
	rich("exact distinct count", exactNumber, false, 0, "COUNT(DISTINCT visitor); DISTINCTCOUNT(device)",
		"COUNT(DISTINCT visitor)", "DISTINCTCOUNT(visitor)", "DISTINCTCOUNT(device)", "DISTINCTCOUNTBITMAP(visitor)", "DISTINCTCOUNTBITMAP(device)"),
	rich("exact distinct count", exactNumber, false, 0, "DISTINCTCOUNT(label); DISTINCTCOUNT(big); DISTINCTCOUNT(bin)",
		"COUNT(DISTINCT label)", "DISTINCTCOUNTBITMAP(label)", "DISTINCTCOUNT(big)", "DISTINCTCOUNTBITMAP(big)", "DISTINCTCOUNT(bin)"),
	rich("exact distinct count", exactNumber, false, 0, "DISTINCTCOUNT(flt); DISTINCTCOUNT(dbl); DISTINCTCOUNT(ok)",
		"DISTINCTCOUNT(flt)", "DISTINCTCOUNTBITMAP(flt)", "DISTINCTCOUNT(dbl)", "DISTINCTCOUNTBITMAP(dbl)", "COUNT(DISTINCT ok)", "DISTINCTCOUNTBITMAP(ok)"),
	rich("other distinct counts", exactNumber, true, noNullHandling, "DISTINCTCOUNTBITMAP(visitor)",
		"DISTINCTCOUNTSMARTHLL(visitor)", "DISTINCTCOUNTSMARTHLLPLUS(visitor)", "DISTINCTCOUNTSMARTULL(visitor)", "DISTINCTCOUNTOFFHEAP(visitor)"),
	rich("distinct sum", exactNumber, true, 0, "DISTINCTSUM(x); DISTINCTAVG(z)",
		"DISTINCTSUM(x)", "DISTINCTAVG(x)", "DISTINCTSUM(z)", "DISTINCTAVG(z)", "SUM(DISTINCT x)", "AVG(DISTINCT z)"),
	rich("counts by value", exactNumber, false, 0, "PERCENTILE(z, 50); MODE(x)",
		"PERCENTILE(z, 99.9)", "PERCENTILE(z, 0)", "PERCENTILE(x, 100)", "PERCENTILE90(x)", "MODE(x)", "MODE(z, 'MAX')", "MODE(x, 'AVG')", "PERCENTILESMARTTDIGEST(z, 25)"),
	rich("counts by value", exactOther, false, 0, "MODE(flt); MODE(dbl); MODE(big)",
		"MODE(flt)", "PERCENTILE(flt, 50)", "MODE(dbl, 'MAX')", "PERCENTILE(dbl, 80)", "MODE(big)", "PERCENTILE(big, 70)"),
	rich("skewness and kurtosis", lastDigits, true, noNullHandling, "SKEWNESS(z)", "SKEWNESS(z)", "KURTOSIS(z)"),
	rich("covariance", lastDigits, true, noNullHandling, "COVAR_POP(z, x); COVAR_SAMP(ratio, z)", "COVAR_POP(z, x)", "COVAR_SAMP(z, x)", "COVAR_POP(ratio, z)"),
	rich("first and last", exactOther, false, noNullHandling,
		"LASTWITHTIME(x, y, 'INT'); LASTWITHTIME(visitor, y, 'STRING'); LASTWITHTIME(big, y, 'LONG'); FIRSTWITHTIME(dbl, 0 - y, 'DOUBLE'); "+
			"LASTWITHTIME(flt, y, 'FLOAT'); LASTWITHTIME(ok, y, 'BOOLEAN'); FIRSTWITHTIME(z, x, 'DOUBLE')",
		"LASTWITHTIME(x, y, 'int')", "LASTWITHTIME(visitor, y, 'STRING')", "LASTWITHTIME(big, y, 'LONG')", "FIRSTWITHTIME(dbl, 0 - y, 'DOUBLE')",
		"LASTWITHTIME(flt, y, 'FLOAT')", "LASTWITHTIME(ok, y, 'BOOLEAN')", "FIRSTWITHTIME(z, x, 'DOUBLE')"),
	rich("histogram", exactOther, false, 0, "HISTOGRAM(z, -50, 100, 6); HISTOGRAM(x, ARRAY[0, 1, 10, 50])", "HISTOGRAM(z, -50, 100, 6)", "HISTOGRAM(x, ARRAY[0, 1, 10, 50])"),
	rich("typed aggregate", exactOther, true, 0, "SUMLONG(big); SUMINT(x); MINLONG(big); MAXLONG(big); MINSTRING(label); MAXSTRING(label)",
		"SUMLONG(big)", "SUMINT(x)", "MINLONG(big)", "MAXLONG(big)", "MINSTRING(label)", "MAXSTRING(label)"),
	rich("funnel", exactOther, true, noNullHandling|onlyGroups, "DISTINCTCOUNT(device)",
		"FUNNELCOUNT(STEPS($step, $step), CORRELATE_BY(device))", "FUNNELCOUNT(STEPS($step, $step, $step), CORRELATE_BY(device), SETTINGS('set'))"),
	rich("theta set expression", exactNumber, false, noNullHandling, "DISTINCTCOUNTRAWTHETASKETCH(device); DISTINCTCOUNTTHETASKETCH(visitor, 'nominalEntries=64')",
		"DISTINCTCOUNTTHETASKETCH(device, '', '$step', '$step', 'SET_INTERSECT($1, $2)')",
		"DISTINCTCOUNTTHETASKETCH(device, 'nominalEntries=4096', '$step', '$step', 'SET_DIFF($0, SET_UNION($1, $2))')",
		"DISTINCTCOUNTTHETASKETCH(visitor, 'nominalEntries=64', '$step', '$step', 'SET_UNION(SET_DIFF($1, $2), SET_INTERSECT($0, $2))')"),
	rich("UltraLogLog", exactNumber, true, 0, "DISTINCTCOUNTULL(visitor, 10); DISTINCTCOUNTRAWULL(device, 4)", "DISTINCTCOUNTULL(visitor, 10)", "DISTINCTCOUNTULL(device, 4)"),
	rich("sketch that Pinot merges", exactNumber, true, noArrayKey, "DISTINCTCOUNTRAWCPCSKETCH(visitor, 6); DISTINCTCOUNTRAWINTEGERSUMTUPLESKETCH(tuple)",
		"DISTINCTCOUNTCPCSKETCH(visitor, 6)", "DISTINCTCOUNTTUPLESKETCH(tuple)", "SUMVALUESINTEGERSUMTUPLESKETCH(tuple)", "AVGVALUEINTEGERSUMTUPLESKETCH(tuple)"),
	rich("q-digest", approximate, true, noArrayKey|noNullHandling, "PERCENTILERAWEST(latency, 50); PERCENTILERAWESTMV(delays, 50)",
		"PERCENTILEEST(latency, 50)", "PERCENTILEEST90(latency)", "PERCENTILEESTMV(delays, 50)"),
	rich("multi-value aggregate", exactNumber, false, noNullHandling, "AVGMV(scores); MINMAXRANGEMV(scores); DISTINCTCOUNTRAWHLLMV(scores); SUM(ARRAYLENGTH(scores))",
		"SUMMV(scores)", "COUNTMV(scores)", "AVGMV(scores)", "MINMV(scores)", "MAXMV(scores)", "MINMAXRANGEMV(scores)", "DISTINCTCOUNTHLLMV(scores)",
		"SUM(scores)", "AVG(scores)", "SUM(ARRAYLENGTH(scores))"),
	rich("multi-value set", exactNumber, false, noNullHandling, "DISTINCTCOUNTMV(scores); PERCENTILEMV(scores, 50)",
		"DISTINCTCOUNTMV(scores)", "DISTINCTCOUNTBITMAPMV(scores)", "DISTINCTSUMMV(scores)", "DISTINCTAVGMV(scores)", "PERCENTILEMV(scores, 75)", "DISTINCTCOUNT(scores)"),
	rich("multi-value sketch", exactNumber, true, noNullHandling, "DISTINCTCOUNTRAWHLLPLUSMV(scores, 8)", "DISTINCTCOUNTHLLPLUSMV(scores, 8)"),
	rich("multi-value digest", approximate, true, noNullHandling, "PERCENTILERAWTDIGESTMV(delays, 50); PERCENTILERAWKLLMV(delays, 50)",
		"PERCENTILETDIGESTMV(delays, 50)", "PERCENTILEKLLMV(delays, 50)"),
	rich("sum of arrays", exactOther, true, onlyGroups, "SUMARRAYLONG(scores); SUMARRAYDOUBLE(scores)", "SUMARRAYLONG(scores)", "SUMARRAYDOUBLE(scores)"),
	rich("FILTER on a multi-value column", exactNumber, true, noNullHandling, "SUM(z) FILTER (WHERE scores = 3); COUNT(*) FILTER (WHERE scores NOT IN (1, 2))",
		"SUM(z) FILTER (WHERE scores = 3)", "COUNT(*) FILTER (WHERE scores NOT IN (1, 2))"),
	rich("first and last", exactOther, true, noNullHandling, "LASTWITHTIME(label, y, 'STRING')", "LASTWITHTIME(label, y, 'STRING')"),
	rich("raw sketch", exactNumber, true, 0, "DISTINCTCOUNTRAWHLLPLUS(device, 6)", "DISTINCTCOUNTHLLPLUS(device, 6)"),
	rich("raw sketch", approximate, true, 0, "PERCENTILERAWTDIGEST(latency, 50); PERCENTILERAWKLL(latency, 50)", "PERCENTILETDIGEST75(latency)", "PERCENTILEKLL(latency, 25)"),
}

// richColumns are in each random table.
const richColumns = "scores INT[], delays DOUBLE[], tuple BYTES"

// addArrays gives a row its multi-value columns, which have repeats and are empty at times, and a tuple sketch of one entry.
func (w *world) addArrays(row object) {
	d := w.random
	tags := []string{}
	scores := []int{}
	for range d.IntN(4) {
		tags = append(tags, anyOf(d, "a", "a", "b", "c", "é"))
		scores = append(scores, anyOf(d, 1, 2, 3, 3, 40, -7))
	}
	row["tags"] = tags
	row["scores"] = scores
	row["delays"] = []float64{100 + 100*d.Float64(), 100 + 100*d.Float64()}
	row["tuple"] = fmt.Sprintf("01030901000acc93%016x%02x00000000", bits.ReverseBytes64(1+d.Uint64N(500)<<54), d.IntN(100)) // a preamble, a hash, a value and its mode
}

// withRichViews adds a view of some of the richMeasures. Worlds take them in turn.
func (w *world) withRichViews(views []*randomView) []*randomView {
	if *onlyRichViews {
		return []*randomView{w.richView(3 * w.turn), w.richView(3*w.turn + 1), w.richView(3*w.turn + 2)}
	}
	return append(views, w.richView(w.turn))
}

func (w *world) richView(turn int) *randomView {
	v := &randomView{grain: timeGrain{"day", 1, ""}, keys: []dimension{dimensions[turn/2%2]}}
	var barred limits
	switch {
	case turn%3 == 1:
		v.arrayKey = anyOf(w.random, "tags", "tags", "scores")
		barred = noArrayKey
	case w.nulls && w.modern() && w.random.chance(50):
		v.nulls = true
		barred = noNullHandling
	}
	const shares = 4
	for i, m := range richMeasures {
		// Pinot cannot list a column's values beside each of its own.
		listsKey := v.arrayKey == "scores" && m.feature == "multi-value set"
		if i%shares == turn%shares && m.limits&barred == 0 && (!m.modern || w.modern()) && !listsKey {
			v.measures = append(v.measures, m.storedMeasure)
		}
	}
	return v
}

// dropApproximated leaves out what would make a view store rows, if the table has Pinot approximate it.
func (w *world) dropApproximated(v *randomView) {
	approximated := regexp.MustCompile(`^(COUNT\(DISTINCT |DISTINCTCOUNT(MV)?\(|PERCENTILE(MV)?\()`)
	if w.settings != nil && w.settings.query["useApproximateFunction"] == true {
		v.measures = slices.DeleteFunc(v.measures, func(m storedMeasure) bool { return slices.ContainsFunc(m.stored, approximated.MatchString) })
	}
}

// spell fills in an aggregate's steps. It gives a plain count for one that the query cannot have.
func (g *generator) spell(m storedMeasure) string {
	needsGroups := func(other richMeasure) bool { return other.feature == m.feature && other.limits&onlyGroups != 0 }
	if !g.grouped && slices.ContainsFunc(richMeasures, needsGroups) {
		return "COUNT(*)"
	}
	call := anyOf(g.dice, m.answers...)
	if g.view.nulls != g.otherMode && strings.HasPrefix(call, "DISTINCTCOUNTBITMAP(") {
		g.stray = true // it is never served with null handling
	}
	for strings.Contains(call, "$step") {
		step := g.step()
		if strings.Contains(call, "'$step'") {
			step = strings.ReplaceAll(step, "'", "''")
		}
		call = strings.Replace(call, "$step", step, 1)
	}
	return call
}

func (g *generator) step() string {
	switch g.IntN(5) {
	case 0:
		return "ts" + anyOf(g.dice, " >= ", " < ") + g.encoding.literal(g.instant(0.5))
	case 1:
		return g.comparison() + anyOf(g.dice, " OR ", " AND ") + g.comparison()
	}
	return g.comparison()
}

// asValues spells a multi-value column where it is tested or grouped by.
func (g *generator) asValues(column string) string {
	if g.multiStage {
		return "ARRAY_TO_MV(" + column + ")"
	}
	return column
}

// groupByArray may group by the view's multi-value key, or stray to another.
func (g *generator) groupByArray() {
	if g.view.arrayKey != "" && g.chance(35) {
		g.note("multi-value key")
		g.output(g.asValues(g.view.arrayKey), true, exactOther)
	} else if g.chance(1) {
		g.note(multiValue)
		g.stray = true
		g.output(g.asValues("tags"), true, exactOther)
	}
}

// arrayTests gives tests of the view's multi-value key, if any. Only a lone = is sure to be served.
func (g *generator) arrayTests() []string {
	grouped := slices.Contains(g.features, "multi-value key")
	if g.view.arrayKey == "" || g.chance(50) || grouped && g.chance(70) {
		return nil
	}
	values := map[string][]string{"tags": {"'a'", "'b'", "'é'", "'null'"}, "scores": {"1", "3", "-7"}}[g.view.arrayKey]
	test := func(form string) string {
		form = strings.Replace(form, "?", anyOf(g.dice, values...), 1)
		return g.asValues(g.view.arrayKey) + strings.Replace(form, "?", anyOf(g.dice, values...), 1)
	}
	if g.chance(60) && !grouped {
		g.note("test of a multi-value key")
		return []string{test(" = ?")}
	}
	g.stray = true
	tests := []string{test(anyOf(g.dice, " IN (?, ?)", " IN (?, ?)", " = ?", " <> ?", " NOT IN (?, ?)", " > ?"))}
	if g.chance(25) {
		tests = append(tests, test(" = ?"))
	}
	return tests
}

// ofArrayKey spells an aggregate that the view's multi-value key gives, or a filter on that.
func (g *generator) ofArrayKey() string {
	g.stray = true // it is served only if the query does nothing else with the column
	value := map[string]string{"tags": "'a'", "scores": "3"}[g.view.arrayKey]
	return anyOf(g.dice, "COUNTMV("+g.view.arrayKey+")", "DISTINCTCOUNTMV("+g.view.arrayKey+")",
		"SUM(x) FILTER (WHERE "+g.asValues(g.view.arrayKey)+" = "+value+")")
}

func TestDifferentialHasEveryAggregate(t *testing.T) {
	var calls []string
	for _, m := range storedMeasures {
		calls = slices.Concat(calls, m.stored, m.answers)
	}
	for _, m := range richMeasures {
		calls = slices.Concat(calls, m.stored, m.answers)
	}
	for _, entry := range aggregate.Entries() {
		isCall := func(call string) bool { return strings.HasPrefix(strings.ReplaceAll(call, "_", ""), entry.Name+"(") }
		if entry.Stored != "" && !slices.ContainsFunc(calls, isCall) {
			t.Errorf("no random view or query has %s", entry.Name)
		}
	}
}
