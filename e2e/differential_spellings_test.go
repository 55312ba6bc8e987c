package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// This file has the generator's rarer forms: JSON, spellings of time, functions after
// aggregation, and queries whose null handling is not their view's.

// rarePercent is the chance of such a form at each place that has one. DECANT_RARE_PERCENT aims a run at them.
var rarePercent = func() int {
	percent, err := strconv.Atoi(os.Getenv("DECANT_RARE_PERCENT"))
	if err == nil {
		return percent
	}
	return 10
}()

func (g *generator) rare() bool { return g.chance(rarePercent) }

const isoPattern = "yyyy-MM-dd''T''HH:mm:ss''Z''"

// isoText holds the time as text. Its format is spelt as it is inside quotes.
var isoText = timeEncoding{
	name: "ISO text", dataType: "STRING", format: "1:SECONDS:SIMPLE_DATE_FORMAT:" + isoPattern, perDay: day / 1000,
	millis: []string{"fromDateTime(ts, '" + isoPattern + "')"},
}

func (e timeEncoding) isText() bool { return e.dataType == "STRING" }

// schemaFormat is the format with no quote doubled.
func (e timeEncoding) schemaFormat() string { return strings.ReplaceAll(e.format, "''", "'") }

// cell is what a row at some time holds.
func (e timeEncoding) cell(millis int64) any {
	if e.isText() {
		return time.UnixMilli(millis).UTC().Format(time.RFC3339)
	}
	return e.value(millis)
}

func (e timeEncoding) literal(millis int64) string {
	if e.isText() {
		return fmt.Sprintf("'%s'", e.cell(millis))
	}
	return fmt.Sprint(e.cell(millis))
}

// document has a number that an INT cannot hold, and may lack a member.
func (w *world) document() string {
	return anyOf(w.random, `{"plan":"free","seats":1}`, `{"plan":"pro","seats":2.5}`, `{"plan":"pro","seats":2}`, `{"seats":7}`, `{"plan":"it's"}`)
}

const (
	jsonPlan  = "JSON_EXTRACT_SCALAR(doc, '$.plan', 'STRING', 'none')"
	jsonSeats = "JSON_EXTRACT_SCALAR(doc, '$.seats', 'INT', 0)"
)

// rareKey is a computed key of a view, with what a query may group by and filter on because of it.
type rareKey struct {
	feature, key    string
	groups, filters []string
	// nearly are uses that the key must not serve.
	nearly []string
}

var rareKeys = []rareKey{
	{"JSON key", jsonPlan, []string{jsonPlan, "UPPER(" + jsonPlan + ")"}, []string{jsonPlan + " = 'pro'", jsonPlan + " NOT IN ('free', 'none')"},
		[]string{strings.Replace(jsonPlan, "none", "free", 1) + " = 'free'"}},
	{"JSON key", jsonSeats, []string{jsonSeats}, []string{jsonSeats + " = 2", jsonSeats + " > 1"}, []string{jsonSeats + " * 2 = 5", jsonSeats + " + 1 > 3"}},
	{"condition as a key", "x > 50", []string{"x > 50"}, []string{"x > 50", "50 < x", "x <= 50", "NOT (x > 50)"}, []string{"x >= 50", "x < 50"}},
	{"condition as a key", jsonPlan + " = 'pro'", []string{jsonPlan + " = 'pro'"}, []string{jsonPlan + " = 'pro'", jsonPlan + " <> 'pro'"},
		[]string{jsonPlan + " = 'free'"}},
	{"condition as a key", "flt = 0.1", []string{"flt = 0.1"}, nil, []string{"flt = 0.1", "flt <> 0.1"}},
}

// storedFilters are conditions that a view may have as the FILTER of its plainest aggregates.
var storedFilters = []string{`JSON_MATCH(doc, '"$.plan" = ''pro''')`, `JSON_MATCH(doc, '"$.seats" IS NOT NULL')`, "z >= 10"}

// drawRareForms gives some views a rare key or a stored filter.
func (v *randomView) drawRareForms(d dice) {
	if d.chance(30 + rarePercent) {
		v.rareKey = &rareKeys[d.IntN(len(rareKeys))]
	}
	if d.chance(20 + rarePercent) {
		v.storedFilter = anyOf(d, storedFilters...)
	}
}

func (v *randomView) rareKeys() []string {
	if v.rareKey == nil {
		return nil
	}
	return []string{v.rareKey.key}
}

func (v *randomView) rareMeasures() []string {
	if v.storedFilter == "" {
		return nil
	}
	return []string{"SUM(x) FILTER (WHERE " + v.storedFilter + ")"}
}

// chooseRareForms settles what the other choices of a query depend on.
func (g *generator) chooseRareForms() {
	g.onStoredFilter = g.view.storedFilter != "" && !g.view.projection && g.rare()
	g.otherMode = g.modern() && g.rare()
	g.noteIf(g.otherMode, "null handling unlike the view's")
	// Where a table has nulls, only a view that stores groups without null handling counts them.
	g.stray = g.otherMode && (g.view.nulls || g.view.projection || !g.release.AtLeast(1, 5))
}

// rareTerms are the terms of a WHERE that the view's rare forms serve.
func (g *generator) rareTerms() (terms []string) {
	if g.onStoredFilter {
		g.note("WHERE that is a stored FILTER")
		terms = append(terms, g.view.storedFilter)
	}
	key := g.view.rareKey
	switch {
	case key == nil || !g.rare():
	case key.filters == nil || g.chance(25):
		g.stray = true
		terms = append(terms, anyOf(g.dice, key.nearly...))
	default:
		g.note(key.feature)
		terms = append(terms, anyOf(g.dice, key.filters...))
	}
	return terms
}

// rareGroupKey gives nothing unless it picks the view's rare key.
func (g *generator) rareGroupKey() string {
	key := g.view.rareKey
	if key == nil || !g.rare() {
		return ""
	}
	g.note(key.feature)
	return anyOf(g.dice, key.groups...)
}

// age is the seconds since the quiet minutes of the hour that holds a time.
func age(at int64) int64 {
	return (time.Now().UnixMilli() - (at - at%hour + quietFrom + minute)) / 1000
}

// rareBound spells a time in a way that takes more than a number to read. It may give nothing.
func (g *generator) rareBound(at int64) string {
	utc := time.UnixMilli(at).UTC()
	if g.encoding.isText() {
		return g.choose(
			spelling{"text bound", g.encoding.literal(at)}, spelling{"text bound", g.encoding.literal(at)},
			spelling{"part of a date as a bound", "'" + utc.Format(anyOf(g.dice, time.DateOnly, "2006-01-02T15")) + "'"},
			spelling{"bound that the broker folds", fmt.Sprintf("toDateTime(%d, '%s')", at, isoPattern)})
	}
	convert := g.encoding.fromMillis
	if convert == "" || !g.rare() {
		return ""
	}
	instant := func(feature, format string, args ...any) spelling {
		return spelling{feature, strings.ReplaceAll(convert, "@", fmt.Sprintf(format, args...))}
	}
	all := []spelling{
		instant("TIMESTAMPADD", "TIMESTAMPADD(SECOND, -%d, now())", age(at)),
		instant("TIMESTAMPADD", "TIMESTAMPADD(DAY, -3, %d)", at+3*day),
		instant("TIMESTAMPADD", "dateAdd('MONTH', -1, %d)", utc.AddDate(0, 1, 0).UnixMilli()),
		instant("bound that the broker folds", "CAST(GREATEST(%d, 5) AS BIGINT)", at),
		instant("bound that the broker folds", "fromDateTime('%s', 'dd/MM/yyyy HH:mm')", utc.Format("02/01/2006 15:04")),
	}
	if g.multiStage {
		all = append(all, instant("INTERVAL", "now() - INTERVAL '%d' SECOND(9)", age(at)), instant("INTERVAL", "%d - INTERVAL '2' DAY", at+2*day))
	}
	if g.encoding.dataType == "TIMESTAMP" && g.modern() {
		elsewhere := utc.In(time.FixedZone("", 19800))
		all = append(all, instant("ISO bound", "'%s'", utc.Format(time.RFC3339Nano)), instant("ISO bound", "'%s'", elsewhere.Format(time.RFC3339Nano)),
			instant("ISO bound", "'%s'", utc.Format("2006-01-02T15:04")), instant("ISO bound", "DATE '%s'", utc.Format(time.DateOnly)))
	}
	return g.choose(all...)
}

// monotoneFilter compares something that only rises or only falls with the time.
func (g *generator) monotoneFilter() string {
	at := g.instant(0.5)
	utc := time.UnixMilli(at).UTC()
	op := anyOf(g.dice, " >= ", " > ", " < ", " <= ")
	calendar := timeGrain{anyOf(g.dice, "week", "week", "month"), 1, ""}
	zoned := timeGrain{"day", 1, anyOf(g.dice, g.zones...)}
	anyOp := anyOf(g.dice, op, op, " = ", " <> ")
	truncated := "DATETRUNC('" + calendar.unit + "', $ms)"
	all := []spelling{
		{"shifted time", fmt.Sprint("$ms + 5400000", op, at+90*minute)},
		{"shifted time", fmt.Sprint("TIMESTAMPADD(HOUR, -5, $ms)", op, at-5*hour)},
		{"divided time", fmt.Sprint("$ms / 86400000", op, at/day)},
		{"divided time", fmt.Sprint("CAST($ms / 3600000 AS BIGINT)", op, at/hour)},
		{"elapsed time", fmt.Sprint(g.to, " - $ms", op, g.to-at)},
		{"elapsed time", fmt.Sprintf("TIMESTAMPDIFF(DAY, $ms, %d)%s%d", at, op, g.IntN(5)-2)},
		{"elapsed time", fmt.Sprintf("dateDiff('HOUR', %d, $ms)%s%d", at, op, g.IntN(60)-30)},
		{"time as text", "toDateTime($ms, 'yyyy-MM-dd HH:mm')" + op + "'" + utc.Format(anyOf(g.dice, "2006-01-02 15:04", time.DateOnly)) + "'"},
		{"filter on a week or month", fmt.Sprint(truncated, anyOp, calendar.floor(at))},
		{"filter on a week or month", fmt.Sprint("CAST(", truncated, " AS BIGINT)", anyOp, calendar.floor(at))},
		{"filter on a week or month", fmt.Sprintf("%s BETWEEN %d AND %d", truncated, anyOf(g.dice, g.instant(0.1), calendar.floor(g.from)), at)},
		{"filter on a bucket", fmt.Sprint("DATETRUNC('day', $ms)", op, at)},
		{"filter on a bucket", fmt.Sprint("DATETRUNC('day', $ms, 'MILLISECONDS', '", zoned.zone, "')", anyOp, zoned.floor(at))},
	}
	if g.encoding.isText() {
		all = append(all, spelling{"time as text", "SUBSTR(ts, 0, 10)" + anyOp + "'" + utc.Format(time.DateOnly) + "'"})
	}
	return strings.ReplaceAll(g.choose(all...), "$ms", g.millis())
}

// rareAggregate gives nothing unless the query has to keep to a stored filter, or it reads the clock.
func (g *generator) rareAggregate() string {
	if g.onStoredFilter {
		return anyOf(g.dice, "COUNT(*)", "SUM(x)")
	}
	if g.bare || !g.view.timed() || g.encoding.fromMillis == "" || !g.rare() {
		return ""
	}
	g.note("ago() in an aggregate")
	seconds := age(g.instant(0.5))
	recent := "ts >= " + strings.ReplaceAll(g.encoding.fromMillis, "@", fmt.Sprintf("ago('PT%dS')", seconds))
	if g.chance(50) && (g.modern() || !g.grouped) {
		return "SUM(x) FILTER (WHERE " + recent + ")"
	}
	return "SUM(CASE WHEN " + recent + " THEN x ELSE 0 END)"
}

// brokerFunction spells a function of aggregates that Decant leaves to the broker.
func (g *generator) brokerFunction(loosest precision) (string, precision) {
	g.note("function that the broker computes")
	numbers := []string{"SIN($a)", "ATAN2($a, COUNT(*))", "TANH($a / 1000) * 2", "STRPOS(CONCAT($a, 'x', '-'), '-')", "dayOfWeek(COUNT(*) * 86400000)"}
	texts := []string{"CONCAT($a, 'it''s', ' ')", "toDateTime(COUNT(*) * 3600000, 'yyyy-MM-dd HH')", "LPAD(CONCAT(COUNT(*), '%', ''), 9, 'é')", "REVERSE(UPPER(CONCAT($a, 'é', '/')))"}
	if g.modern() {
		numbers = append(numbers, "GCD(COUNT(*), 12)", "HYPOT($a, 3)", "arrayLength(split(CONCAT($a, 'x', '.'), '.'))")
		texts = append(texts, "CAST($a / 8 AS VARCHAR)", "toTimestamp(COUNT(*) * 1001)", "startsWith(CONCAT($a, '', ''), '1')", "MD5(toUtf8(CONCAT($a, 'é', '')))")
	}
	if loosest > exactNumber && g.chance(50) {
		return strings.Replace(anyOf(g.dice, texts...), "$a", g.number(), 1), exactOther
	}
	return strings.Replace(anyOf(g.dice, numbers...), "$a", g.number(), 1), exactNumber
}
