package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// precision says how far two right answers to an aggregate may differ, and so where
// a query may use it.
type precision int

const (
	exactNumber precision = iota // may be computed with, compared and sorted on
	exactOther                   // the same every time, but not a number
	lastDigits                   // depends on the order of addition
	approximate                  // a sketch that depends on the order of merging
)

// storedMeasure is aggregates for a view's definition, and those that they answer.
type storedMeasure struct {
	feature   string
	precision precision
	modern    bool
	stored    []string
	answers   []string
}

var storedMeasures = []storedMeasure{
	{"SUM", exactNumber, false, []string{"SUM(y)", "SUM(z)"}, []string{"SUM(y)", "sum(z)"}},
	{"SUM", lastDigits, false, []string{"SUM(ratio)"}, []string{"SUM(ratio)"}},
	{"MIN and MAX", exactNumber, false, []string{"MIN(x)", "MAX(z)", "MAX(y)"}, []string{"MIN(x)", "MAX(z)", "MAX(y)"}},
	{"AVG", exactNumber, false, []string{"AVG(z)", "SUM(y)", "COUNT(y)"}, []string{"AVG(z)", "SUM(z)", "COUNT(z)", "AVG(y)"}},
	{"MINMAXRANGE", exactNumber, false, []string{"MINMAXRANGE(z)"}, []string{"MINMAXRANGE(z)", "MIN(z)"}},
	{"aggregate of an expression", exactNumber, false, []string{"SUM(x * z)", "MAX(x + y)", "SUM(CASE WHEN x > 50 THEN 1 ELSE 0 END)", "SUM(x / 4)"},
		[]string{"SUM(x * z)", "MAX(x + y)", "SUM(CASE WHEN x > 50 THEN 1 ELSE 0 END)", "SUM(x / 4)"}},
	{"stored FILTER", exactNumber, true, []string{"SUM(z) FILTER (WHERE x > 90)", "COUNT(*) FILTER (WHERE ok = false)", "MIN(x) FILTER (WHERE z < 0)"},
		[]string{"SUM(z) FILTER (WHERE x > 90)", "COUNT(*) FILTER (WHERE ok = false)", "MIN(x) FILTER (WHERE z < 0)"}},
	{"SUMPRECISION", exactOther, false, []string{"SUMPRECISION(cost)", "SUMPRECISION(y)"}, []string{"SUMPRECISION(cost)", "SUMPRECISION(y)", "SUMPRECISION(cost, 12, 1)"}},
	{"VAR and STDDEV", lastDigits, true, []string{"VAR_POP(z)"}, []string{"VAR_POP(z)", "VAR_SAMP(z)", "STDDEV_POP(z)", "STDDEV_SAMP(z)"}},
	{"BOOL_AND and BOOL_OR", exactOther, true, []string{"BOOL_AND(ok)", "BOOL_OR(ok)"}, []string{"BOOL_AND(ok)", "BOOL_OR(ok)"}},
	{"HLL", exactNumber, false, []string{"DISTINCTCOUNTHLL(visitor)", "DISTINCTCOUNTRAWHLL(device, 6)"},
		[]string{"DISTINCTCOUNTHLL(visitor)", "DISTINCTCOUNTHLL(visitor, 8)", "DISTINCTCOUNTHLL(device, 6)"}},
	{"HLL++", exactNumber, true, []string{"DISTINCTCOUNTHLLPLUS(visitor, 8)"}, []string{"DISTINCTCOUNTHLLPLUS(visitor, 8)"}},
	{"theta", exactNumber, false, []string{"DISTINCTCOUNTTHETASKETCH(visitor)"}, []string{"DISTINCTCOUNTTHETASKETCH(visitor)"}},
	{"t-digest", approximate, false, []string{"PERCENTILETDIGEST(latency, 95)"},
		[]string{"PERCENTILETDIGEST(latency, 95)", "PERCENTILETDIGEST(latency, 50)", "PERCENTILETDIGEST(latency, 10)"}},
	{"KLL", approximate, true, []string{"PERCENTILEKLL(latency, 50)"}, []string{"PERCENTILEKLL(latency, 50)", "PERCENTILEKLL(latency, 90)"}},
}

// viewFilter is a view's WHERE, with conditions that imply it and some that nearly do.
type viewFilter struct {
	where           string
	keys            []int // the dimensions that the conditions read
	implied, nearly []string
}

var viewFilters = []viewFilter{
	{"num > 3", []int{1}, []string{"num > 3", "num > 5", "num >= 4", "num IN (4, 6)", "3 < num", "num BETWEEN 5 AND 9", "(num = 4 OR num > 6)"},
		[]string{"num >= 3", "num IN (3, 4)", "num <> 3", "NOT (num < 3)", "num > 2.5"}},
	{"color IN ('red', 'green')", []int{0}, []string{"color IN ('green', 'red')", "color = 'red'", "(color = 'green' OR color = 'red')"},
		[]string{"color IN ('red', 'blue')", "color <> 'blue'", "LOWER(color) = 'red'"}},
	{"color <> 'red' AND num < 3", []int{0, 1}, []string{"num < 3 AND color <> 'red'", "(num <= 1 AND (color = 'blue'))", "color NOT IN ('red', 'grey') AND num < 2"},
		[]string{"(color <> 'red' OR num < 3)", "num < 3", "NOT (color = 'red' AND num >= 3)"}},
	{"x > 70 OR z < -30", nil, []string{"(x > 70 OR z < -30)", "(z < -30 OR x > 70)"}, []string{"x > 70", "x > 69", "z < -40"}},
}

// randomView is a view, with what a query needs to know to aim at it.
type randomView struct {
	name       string
	grain      timeGrain // zero if it has no time key
	keys       []dimension
	computed   string // a key that is an expression
	arrayKey   string // a key that is a multi-value column
	measures   []storedMeasure
	filter     *viewFilter
	projection bool
	nulls      bool

	rareKey      *rareKey
	storedFilter string
}

func (v *randomView) timed() bool { return v.grain.n > 0 }

// randomViews makes a fine and a coarse view that differ only in their grain, so that
// a plan may use both, and then views of the rarer kinds.
func (w *world) randomViews(index int) []*randomView {
	d := w.random
	fine := w.randomView(anyOf(d, timeGrain{"hour", 1, ""}, timeGrain{"hour", 1, ""}, timeGrain{"minute", 15, ""}), 70)
	coarse := *fine
	coarse.grain = timeGrain{"day", 1, anyOf(d, "", "", anyOf(d, w.zones...))}
	if w.encoding.tick() == day {
		fine.grain, coarse.grain.zone = timeGrain{"day", 1, ""}, ""
	}
	if w.to-w.from > 30*day {
		coarse.grain.unit = "month"
	}
	third := w.randomView(anyOf(d, timeGrain{"day", 1, ""}, timeGrain{"hour", 6, ""}, timeGrain{"hour", 1, w.zones[0]}, timeGrain{"day", 1, w.zones[1]}, timeGrain{"week", 1, ""}), 50)
	if w.encoding.tick() == day || third.grain.unit == "week" && w.to-w.from > 30*day {
		third.grain = timeGrain{"day", 2, ""}
	}
	third.nulls = w.nulls && w.modern()
	if !third.nulls || d.chance(30) {
		third.restrict(d)
	}
	last := w.randomView(timeGrain{}, 50)
	if last.projection = index%2 == 1; last.projection || d.chance(30) {
		last.restrict(d)
	}
	last.nulls = w.nulls && w.modern() && d.chance(30)
	return []*randomView{fine, &coarse, third, last}
}

func (w *world) randomView(grain timeGrain, percentOfMeasures int) *randomView {
	v := &randomView{grain: grain, keys: []dimension{dimensions[w.random.IntN(2)]}}
	for range 3 {
		// Old releases take a BIG_DECIMAL only as a metric.
		if key := anyOf(w.random, dimensions...); w.modern() || key.dataType != "BIG_DECIMAL" {
			v.addKey(key)
		}
	}
	if w.random.chance(40) {
		v.computed = anyOf(w.random, dimensions[w.random.IntN(3)].expressions...)
	}
	for _, m := range storedMeasures {
		if w.random.chance(percentOfMeasures) && (!m.modern || w.modern()) {
			v.measures = append(v.measures, m)
		}
	}
	v.drawRareForms(w.random)
	return v
}

func (v *randomView) addKey(key dimension) {
	if !slices.ContainsFunc(v.keys, func(other dimension) bool { return other.name == key.name }) {
		v.keys = append(v.keys, key)
	}
}

func (v *randomView) restrict(d dice) {
	v.filter = &viewFilters[d.IntN(len(viewFilters))]
	for _, key := range v.filter.keys {
		v.addKey(dimensions[key])
	}
}

// definition is what follows the view's name. Buckets are wide, since each is an upload.
func (v *randomView) definition(w *world) string {
	g := &generator{world: w, dice: w.random, view: v}
	properties := fmt.Sprintf("'nullHandlingEnabled' = '%t'", v.nulls)
	var keys, items []string
	if v.timed() {
		keys = append(keys, g.fill(g.choose(g.buckets(v.grain)...), v.grain))
		if !v.grain.calendar() {
			properties += fmt.Sprintf(", 'bucketTimePeriod' = '%dd'", (w.to-w.from)/day/10*4)
		}
	}
	for _, key := range v.keys {
		keys = append(keys, key.name)
	}
	if v.computed != "" {
		keys = append(keys, v.computed)
	}
	keys = append(keys, v.rareKeys()...)
	if v.arrayKey != "" {
		keys = append(keys, v.arrayKey)
	}
	values, tail := []string{"SUM(x)", "COUNT(*)"}, " GROUP BY "+strings.Join(keys, ", ")
	values = append(values, v.rareMeasures()...)
	for _, m := range v.measures {
		values = append(values, m.stored...)
	}
	if v.projection {
		values, tail = []string{"x", "y", "z", "ok", "ratio", "latency", "visitor", "device"}, ""
		if w.modern() {
			values = append(values, "cost")
		}
	}
	for i, e := range slices.Concat(keys, values) {
		items = append(items, fmt.Sprintf("%s AS c%d", e, i))
	}
	if v.filter != nil {
		tail = " WHERE " + v.filter.where + tail
	}
	return fmt.Sprintf("REFRESH MANUAL PROPERTIES (%s) AS SELECT %s FROM %s%s", properties, w.inDialect(strings.Join(items, ", ")), w.name, w.inDialect(tail))
}
