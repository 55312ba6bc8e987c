package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// key picks one of the view's keys, unless it strays.
func (g *generator) key() dimension {
	key := anyOf(g.dice, g.view.keys...)
	if g.strays() {
		key = anyOf(g.dice, dimensions...)
	}
	g.note(key.dataType + " key")
	return key
}

// groupKey spells something to group by, other than time.
func (g *generator) groupKey() string {
	rare := g.rareGroupKey()
	if rare != "" {
		return rare
	}
	if g.view.computed != "" && g.chance(15) {
		g.note("stored key expression")
		return g.view.computed
	}
	key := g.key()
	if len(key.expressions) > 0 && g.chance(25) {
		g.note("key expression")
		return anyOf(g.dice, key.expressions...)
	}
	return key.name
}

func (g *generator) literal(key dimension) string {
	if key.dataType == "BYTES" && g.multiStage {
		return "X" + anyOf(g.dice, key.literals...)
	}
	return anyOf(g.dice, key.literals...)
}

// comparison spells a plain test of a key.
func (g *generator) comparison() string {
	key := g.key()
	literal := func() string { return g.literal(key) }
	if key.dataType == "BOOLEAN" || key.dataType == "BYTES" || g.chance(40) {
		return key.name + anyOf(g.dice, " = ", " <> ", " != ") + literal()
	}
	return key.name + anyOf(g.dice, " > ", " >= ", " < ", " <= ") + literal()
}

var expressionTests = map[string][]string{
	"color": {"LOWER(color) = 'red'", "color LIKE 'gr%'", "REGEXP_LIKE(color, 'e.$')", "LENGTH(color) > 3", "CASE WHEN color = 'red' THEN 1 ELSE 0 END = 0"},
	"num":   {"num % 2 = 0", "num + 1 > 3", "ABS(num) <= 2", "num / 2 = 1"},
	"label": {"TRIM(label) = 'a'", "label NOT LIKE '%a%'", "LENGTH(label) < 3"},
	"flag":  {"flag", "NOT flag"},
}

// condition spells a filter on keys.
func (g *generator) condition(depth int) string {
	key := g.key()
	literal := func() string { return g.literal(key) }
	switch roll := g.IntN(12); {
	case roll < 2 && depth > 0:
		g.note("nested filter")
		return anyOf(g.dice, "", "", "NOT ") + "(" + g.condition(depth-1) + anyOf(g.dice, " OR ", " OR ", " AND ") + g.condition(depth-1) + ")"
	case roll == 2 && depth > 0 && g.view.timed():
		g.note("time or key")
		return fmt.Sprintf("(%s OR ts >= %s)", g.comparison(), g.encoding.literal(g.instant(0.5)))
	case roll == 3 || roll == 4:
		return key.name + anyOf(g.dice, " IN (", " NOT IN (") + literal() + ", " + literal() + ")"
	case roll == 5:
		g.note("IS NULL")
		return key.name + anyOf(g.dice, " IS NULL", " IS NOT NULL", " IS NOT NULL")
	case roll < 9 && expressionTests[key.name] != nil:
		g.note("filter on a key expression")
		return anyOf(g.dice, expressionTests[key.name]...)
	}
	return g.comparison()
}

// aggregate spells a call that the view can answer, no less precise than asked.
func (g *generator) aggregate(loosest precision) (string, precision) {
	call := g.rareAggregate()
	if call != "" {
		return call, exactNumber
	}
	measures := g.view.measures
	if g.strays() {
		measures = append(slices.Clone(storedMeasures), unansweredMeasures)
	}
	if len(measures) > 0 && g.chance(55) {
		if m := anyOf(g.dice, measures...); m.precision <= loosest && (!m.modern || g.modern()) {
			g.note(m.feature)
			return g.filtered(g.spell(m), 8), m.precision
		}
	}
	if g.view.arrayKey != "" && g.chance(20) {
		return g.ofArrayKey(), exactNumber
	}
	switch g.IntN(10) {
	case 0, 1:
		g.note("CASE sum")
		return "SUM(CASE WHEN " + g.comparison() + anyOf(g.dice, " THEN x ELSE 0 END)", " THEN 1 ELSE 0 END)", " THEN 0 ELSE x END)"), exactNumber
	case 2:
		g.note("distinct count of a key")
		return fmt.Sprintf(anyOf(g.dice, "COUNT(DISTINCT %s)", "DISTINCTCOUNT(%s)", "DISTINCTCOUNTHLL(%s)"), g.key().name), exactNumber
	case 3, 4:
		if key := g.key(); key.name == "num" {
			g.note("aggregate of a key")
			return anyOf(g.dice, "MIN(num)", "MAX(num)", "SUM(num)", "AVG(num)", "MAX(num + 1)", "COUNT(num)", "MINMAXRANGE(num)"), exactNumber
		} else if slices.Contains([]string{"LONG", "FLOAT", "DOUBLE", "TIMESTAMP"}, key.dataType) && loosest > exactNumber {
			g.note("aggregate of a key")
			return anyOf(g.dice, "MIN(", "MAX(") + key.name + ")", exactOther
		}
	case 5:
		if !g.view.nulls {
			g.note("AVG from SUM and COUNT")
			return anyOf(g.dice, "AVG(x)", "COUNT(x)"), exactNumber
		}
	}
	return g.filtered(anyOf(g.dice, "COUNT(*)", "SUM(x)", "SUM(x)", "COUNT(1)"), 25), exactNumber
}

// unansweredMeasures are close to what views store, and must not be taken for it.
var unansweredMeasures = storedMeasure{feature: "unanswered", answers: []string{
	"DISTINCTCOUNT(visitor)", "DISTINCTCOUNTHLL(visitor, 10)", "DISTINCTCOUNTHLL(device)", "PERCENTILE(latency, 95)", "COUNT(cost)", "AVG(x)",
	"SUM(DISTINCT x)", "MAX(ts)", "SUM(x + 1)", "SUM(CASE WHEN x > 50 THEN 1 END)", "SUM(x) FILTER (WHERE x > 90)",
}}

// filtered may add a FILTER on keys. Old releases take none beside GROUP BY.
func (g *generator) filtered(call string, percent int) string {
	if !g.chance(percent) || strings.Contains(call, "FILTER") || g.grouped && !g.modern() {
		return call
	}
	g.note("FILTER on keys")
	return call + " FILTER (WHERE " + g.condition(1) + ")"
}

func (g *generator) number() string {
	call, _ := g.aggregate(exactNumber)
	return call
}

// computed spells an exact expression over aggregates.
func (g *generator) computed() string {
	template := g.choose(
		spelling{"arithmetic over aggregates", anyOf(g.dice, "$a + $b", "$a - $b", "$a * 2", "$a / 4", "$a + 0.5", "$a % 7")},
		spelling{"arithmetic over aggregates", anyOf(g.dice, "$a / COUNT(*)", "100.0 * $a / COUNT(*)", "$a / $b", "($a + 1) * 3 - $b")},
		spelling{"CASE over aggregates", anyOf(g.dice, "CASE WHEN $a > 40 THEN $b ELSE 0 END", "CASE WHEN $a >= 8 AND $b < 500 THEN 1 ELSE 2 END")},
		spelling{"CAST of an aggregate", "CAST($a AS " + anyOf(g.dice, "DOUBLE", "BIGINT", "FLOAT") + ")"},
		spelling{"function of aggregates", anyOf(g.dice, "ABS($a)", "FLOOR($a / 3)", "CEIL($a)", "SQRT(ABS($a))", "GREATEST($a, $b)", "LEAST($a, 50)",
			"ROUNDDECIMAL($a / 7, 2)", "SIGN($a)", "ROUND($a, 10)", "COALESCE($a, 0)")},
	)
	if strings.HasPrefix(template, "CASE") && !g.modern() && g.chance(80) {
		return g.computed() // old releases refuse an aggregate in WHEN
	}
	for _, operand := range []string{"$a", "$b"} {
		if strings.Contains(template, operand) {
			template = strings.ReplaceAll(template, operand, g.number())
		}
	}
	return template
}

// measure spells an aggregate, or an expression over some.
func (g *generator) measure(loosest precision) (string, precision) {
	if g.rare() && g.chance(50) {
		return g.brokerFunction(loosest)
	}
	if g.chance(22) {
		return g.computed(), exactNumber
	}
	return g.aggregate(loosest)
}

// having spells a test of groups, which may name an output by its alias.
func (g *generator) having(outputs []randomOutput) string {
	g.note("HAVING")
	subject, _ := g.measure(exactNumber)
	if o := anyOf(g.dice, outputs...); !o.key && o.precision == exactNumber && g.chance(50) {
		subject = o.mention(g)
	}
	test := subject + anyOf(g.dice, " > 8", " >= 16", " < 300", " <> 8", " > 0.5", " > '9'", " BETWEEN 2 AND 900", " NOT IN (8, 16)", " > COUNT(*)")
	if g.chance(20) {
		test += anyOf(g.dice, " AND ", " OR ") + anyOf(g.dice, "COUNT(*) > 8", "SUM(x) <= 400")
	}
	return test
}
