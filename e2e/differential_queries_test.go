package e2e

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/verify/answers"
)

// randomQuery is a query, with what is needed to judge its answer.
type randomQuery struct {
	answers.Query
	unlimited answers.Query // the same with all its rows
	outputs   []randomOutput
	rowLimit  int
	trimmed   bool  // the single-stage engine may drop groups early
	total     bool  // ORDER BY leaves no choice of rows or of their order
	sortedBy  []int // otherwise, the outputs that it does sort by

	features []string
	stray    bool // no view need answer it
}

type randomOutput struct {
	sql, alias string
	position   int
	key        bool
	precision  precision
}

// generator writes one query. It aims at a view, and now and then strays to
// something that the view lacks, which is where a wrong match would show.
type generator struct {
	*world
	dice
	randomQuery
	view                *randomView
	multiStage, grouped bool
	bare                bool // outputs have no aliases, and no clause names them by position
	// onStoredFilter says that WHERE has the view's storedFilter, and otherMode that null handling is not the view's.
	onStoredFilter, otherMode bool
}

func (g *generator) note(feature string) {
	if !slices.Contains(g.features, feature) {
		g.features = append(g.features, feature)
	}
}

func (g *generator) noteIf(holds bool, feature string) {
	if holds {
		g.note(feature)
	}
}

func (g *generator) choose(options ...spelling) string {
	chosen := anyOf(g.dice, options...)
	g.note(chosen.feature)
	return chosen.sql
}

func (g *generator) strays() bool {
	strays := g.chance(2)
	g.stray = g.stray || strays
	return strays
}

func (w *world) randomQuery(d dice) randomQuery {
	g := &generator{world: w, dice: d, view: anyOf(d, w.views...), multiStage: d.chance(30) && w.modern()}
	g.noteView()
	g.chooseRareForms()
	selection := g.view.projection && g.chance(60)
	head, tail := g.shape(selection)
	with, source := g.source()
	var items []string
	for _, o := range g.outputs {
		items = append(items, strings.TrimSuffix(o.sql+" AS "+o.alias, " AS "))
	}
	text := with + head + strings.Join(items, ", ") + " FROM " + source + tail + g.orderBy(selection)
	if g.chance(95) { // the rest tests that Decant fails where the broker does
		text = w.inDialect(text)
	}
	g.Query = answers.Query{SQL: text + g.limit(), Options: g.options()}
	g.unlimited = answers.Query{SQL: fmt.Sprint(text, " LIMIT ", allRows), Options: g.Options}
	g.trimmed = g.grouped && !g.multiStage
	return g.randomQuery
}

// inDialect respells what old releases refuse.
func (w *world) inDialect(sql string) string {
	if w.modern() {
		return sql
	}
	return strings.ReplaceAll(sql, "AS BIGINT", "AS LONG")
}

func (g *generator) noteView() {
	v := g.view
	g.note("time column in " + g.encoding.name)
	g.noteIf(g.multiStage, "multi-stage")
	g.noteIf(!v.timed(), "view with no time key")
	g.noteIf(v.grain.zone != "", "zoned view")
	g.noteIf(v.grain.calendar(), "calendar view")
	g.noteIf(v.filter != nil, "view with WHERE")
	g.noteIf(v.projection, "projection view")
	g.noteIf(v.nulls, "null handling on")
	g.noteIf(!v.nulls && g.nulls, "null handling off")
}

func (g *generator) options() string {
	options := []string{"timeoutMs=60000"} // a busy machine must not look like a difference
	if g.multiStage {
		options = append(options, "useMultistageEngine=true")
	}
	if g.view.nulls != (g.otherMode || g.strays()) {
		options = append(options, "enableNullHandling=true")
		if g.chance(80) {
			options = append(options, "serverReturnFinalResult=false")
		}
	}
	if g.chance(15) {
		g.note("chosen view")
		options = append(options, "materializedView="+g.view.name)
	}
	return strings.Join(options, ";")
}

func (g *generator) output(sql string, key bool, p precision) {
	if slices.ContainsFunc(g.outputs, func(o randomOutput) bool { return o.sql == sql }) {
		return
	}
	o := randomOutput{sql: sql, key: key, precision: p, position: len(g.outputs) + 1}
	if (g.chance(50) || strings.Contains(sql, "ago(")) && !g.bare { // the time would show in its name
		o.alias = fmt.Sprintf(anyOf(g.dice, "a%d", "a%d", `"Col %d"`), o.position)
	}
	// An alias that hides a column which the query may use as well.
	if shadow := anyOf(g.dice, "ts", "x", "color", "z"); g.chance(4) && !g.bare && !slices.Contains(g.features, "shadowing alias") {
		g.note("shadowing alias")
		o.alias = shadow
	}
	g.outputs = append(g.outputs, o)
}

// mention names an output in another clause.
func (o randomOutput) mention(g *generator) string {
	if o.alias != "" && g.chance(60) {
		g.note("alias")
		return o.alias
	}
	return o.sql
}

// term names an output in GROUP BY or ORDER BY.
func (o randomOutput) term(g *generator) string {
	if g.chance(20) && !g.bare {
		g.note("ordinal")
		return fmt.Sprint(o.position)
	}
	return o.mention(g)
}

// shape chooses the outputs, and gives the text before them and after the source.
func (g *generator) shape(selection bool) (head, tail string) {
	roll := g.IntN(20)
	g.bare = roll < 2 && !g.multiStage && g.chance(80) // that engine often refuses them without an aggregate
	if g.view.timed() && g.chance(50) {
		g.output(g.timeKey(g.queryGrain()), true, exactOther)
	}
	for range anyOf(g.dice, 0, 0, 1, 1, 1, 2) {
		g.output(g.groupKey(), true, exactOther)
	}
	g.groupByArray()
	if selection {
		g.note("selection")
		g.output(anyOf(g.dice, "x", "z", "visitor", "x + z"), true, exactOther)
		return "SELECT ", ""
	}
	var terms []string
	for _, o := range g.outputs {
		terms = append(terms, o.term(g))
	}
	if g.grouped = len(terms) > 0; g.grouped {
		tail = " GROUP BY " + strings.Join(terms, ", ")
	}
	switch {
	case g.grouped && roll == 0:
		g.note("DISTINCT")
		return "SELECT DISTINCT ", ""
	case g.grouped && roll == 1:
		g.note("GROUP BY with no aggregate")
		return "SELECT ", tail
	}
	for range anyOf(g.dice, 1, 1, 2, 3) {
		sql, p := g.measure(approximate)
		g.output(sql, false, p)
	}
	if g.grouped && g.chance(25) {
		tail += " HAVING " + g.having(g.outputs)
	}
	return "SELECT ", tail
}

// multiValue marks a query that may select or sort whole arrays.
const multiValue = "multi-value column"

// source gives FROM and WHERE, and any WITH that they need.
func (g *generator) source() (with, source string) {
	terms := g.rareTerms()
	if filter := g.view.filter; filter != nil && g.chance(15) {
		g.stray, terms = true, append(terms, anyOf(g.dice, filter.nearly...))
	} else if filter != nil {
		terms = append(terms, anyOf(g.dice, filter.implied...))
	}
	if g.view.timed() && g.chance(80) {
		terms = append(terms, g.timeFilter())
	} else if g.strays() {
		terms = append(terms, "ts >= "+g.bound(0.2))
	}
	if g.chance(45) || len(terms) == 0 && g.chance(70) {
		terms = append(terms, g.condition(2))
	}
	terms = append(terms, g.arrayTests()...)
	g.Shuffle(len(terms), func(i, j int) { terms[i], terms[j] = terms[j], terms[i] })
	where := func(terms []string) string {
		return strings.TrimSuffix(" WHERE "+strings.Join(terms, " AND "), " WHERE ")
	}
	table := anyOf(g.dice, g.name, g.name, g.name, `"`+g.name+`"`, g.name+"_OFFLINE")
	if !g.multiStage || g.chance(65) {
		return "", table + where(terms)
	}
	split := g.IntN(len(terms) + 1)
	columns := "ts, x, y, z, ok, ratio, latency, cost, visitor, device, doc, tags, scores, delays, tuple"
	for _, dim := range dimensions {
		columns += ", " + dim.name
	}
	inner := "(SELECT " + anyOf(g.dice, "*", columns) + " FROM " + table + where(terms[:split]) + ")"
	if g.chance(50) {
		g.note("subquery")
		return "", inner + " AS virtual_table" + where(terms[split:])
	}
	g.note("WITH")
	return "WITH src AS " + inner + " ", "src" + where(terms[split:])
}

// orderBy mostly ends with all the keys, which makes the order total.
func (g *generator) orderBy(selection bool) string {
	keys := slices.DeleteFunc(slices.Clone(g.outputs), func(o randomOutput) bool { return !o.key })
	if g.total = len(keys) == 0; g.total || g.chance(12) {
		return ""
	}
	var terms []string
	add := func(term string) {
		terms = append(terms, term+anyOf(g.dice, "", " ASC", " DESC", " DESC"))
		if g.view.nulls && g.chance(30) {
			terms[len(terms)-1] += anyOf(g.dice, " NULLS FIRST", " NULLS LAST")
		}
	}
	// An alias that hides a column may change what a term sorts by.
	last, shadowed := g.outputs[len(g.outputs)-1], slices.Contains(g.features, "shadowing alias")
	if !last.key && last.precision == exactNumber && g.chance(50) {
		g.note("ORDER BY an aggregate")
		if add(last.term(g)); g.chance(20) {
			if !shadowed {
				g.sortedBy = []int{last.position - 1}
			}
			return " ORDER BY " + terms[0]
		}
	} else if !last.key && !selection && g.chance(25) {
		g.note("ORDER BY what is not selected")
		hidden, _ := g.measure(exactNumber)
		add(hidden)
	}
	g.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	for _, key := range keys {
		add(key.term(g))
	}
	g.total = !shadowed
	if selection && !g.modern() && slices.Contains(g.features, "LONG key") {
		g.total = false // old releases sort rows by doubles, in which large numbers tie
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// allRows is a LIMIT that no answer reaches.
const allRows = 10000

func (g *generator) limit() string {
	offset := ""
	switch roll := g.IntN(10); {
	case roll < 2:
		g.note("default limit")
		g.rowLimit = 10
		return ""
	case roll == 2 && g.outputs[0].key:
		g.note("OFFSET")
		g.rowLimit, offset = anyOf(g.dice, 5, 100), " OFFSET 2"
	case roll < 5:
		g.note("small limit")
		g.rowLimit = 1 + g.IntN(6)
	default:
		g.rowLimit = allRows
	}
	return fmt.Sprint(" LIMIT ", g.rowLimit, offset)
}
