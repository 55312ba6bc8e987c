package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"decant/internal/verify/answers"
)

// starQuery is a random query of a star. It has one right answer.
type starQuery struct {
	answers.Query
	features []string
	// sorted says that ORDER BY fixes the order of all the rows.
	sorted bool
}

// grouping is a SELECT that groups sales, perhaps joined. Its keys are named k0, k1 and so on, and its measures m0, m1.
type grouping struct {
	from           string
	where          []string
	keys, measures []string
}

// forms draws one query.
type forms struct {
	dice
	nulls bool
	starQuery
}

func (f *forms) note(feature string) { f.features = append(f.features, feature) }

// some draws from least to most of the options, each once.
func (f *forms) some(least, most int, options ...string) []string {
	options = slices.Clone(options)
	f.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return options[:min(least+f.IntN(most-least+1), len(options))]
}

func (s *star) randomQuery(d dice) starQuery {
	f := &forms{dice: d}
	f.Options = "useMultistageEngine=true"
	if d.chance(8) {
		f.note("null handling")
		f.nulls = true
		f.Options += ";enableNullHandling=true"
	}
	if d.chance(45) {
		f.SQL = f.finished(f.joined())
	} else {
		f.SQL = anyOf(d, aroundBlocks...)(f)
	}
	f.SQL = s.fill(f.SQL)
	if s.declaresNulls && subqueryInList.MatchString(f.SQL) {
		f.features = nil // no such query is served
	}
	return f.starQuery
}

var subqueryInList = regexp.MustCompile(`(IN|EXISTS) \(SELECT`)

const starDay = "DATETRUNC('DAY', f.ts)"

// during draws a range of time. Most are whole days before the newest bucket, which cost Pinot the least.
func (f *forms) during() []string {
	from := day0 + f.Int64N(2)*day
	to := day0 + (2+f.Int64N(starDays))*day
	switch f.IntN(10) {
	case 0, 1, 2:
		return nil
	case 3:
		f.note("ragged")
		from += f.Int64N(24) * hour
		to -= f.Int64N(24) * hour
	case 4:
		return []string{fmt.Sprint("f.ts >= ", from), "f.ts < now()"}
	}
	return []string{fmt.Sprint("f.ts >= ", from), fmt.Sprint("f.ts < ", to)}
}

var (
	salesFilters = []string{
		"f.channel = 'web'", "f.channel <> 'till'", "f.item IN ('ant', 'o''cat', 'été')", "f.shop > 1", "f.channel IS NOT NULL",
		"(f.shop = 1 OR f.item = 'bee')", "UPPER(f.item) LIKE '%E%'",
	}
	salesMeasures = []string{"SUM(f.qty)", "SUM(f.price)", "COUNT(*)", "MIN(f.qty)", "MAX(f.price)", "AVG(f.qty)", "SUM(f.qty * f.price)"}
	shopFilters   = []string{
		"s.region = 'north'", "s.region <> 'south'", "s.area >= 10", "s.region IN ('north', 'east', 'null')", "s.area BETWEEN 0 AND 10",
		"s.region IS NULL", "s.region IS NOT NULL", "(s.region = 'south' OR s.area = 20)", "NOT (s.area = 10)",
	}
)

// alone draws a grouping of the fact table by itself.
func (f *forms) alone() grouping {
	if f.chance(20) {
		f.note("many rows")
		return grouping{from: "@sales f", keys: append([]string{"f.buyer"}, f.some(0, 1, "f.paid")...), measures: f.some(1, 2, "SUM(f.qty)", "SUM(f.price)", "COUNT(*)")}
	}
	keys := []string{"f.shop", "f.item", "f.channel", starDay, "DATETRUNC('WEEK', f.ts)", "UPPER(f.item)", "CAST(" + starDay + " AS TIMESTAMP)"}
	g := grouping{from: "@sales f", keys: f.some(1, 2, keys...), measures: f.some(1, 2, salesMeasures...)}
	g.where = append(f.during(), f.some(0, 1, salesFilters...)...)
	if f.nulls && f.chance(70) {
		g.where = append(f.during(), "f.shop > 0", "f.channel <> 'post'") // a block with a null key is not served then
	}
	if f.chance(3) {
		g.where = append(g.where, "f.item = 'none'")
	}
	return g
}

// joined draws a grouping of a join.
func (f *forms) joined() grouping {
	switch f.IntN(10) {
	case 0, 1, 2:
		return f.forJoinView()
	case 3:
		return f.forOuterView()
	case 4:
		return f.forSnowflake()
	case 5:
		return f.semiJoin()
	}
	return f.byForeignKey()
}

// inner writes an inner join of some tables, each with its condition, in any order and spelling.
func (f *forms) inner(g *grouping, tables map[string]string) {
	order := f.some(len(tables), len(tables), slices.Sorted(maps.Keys(tables))...)
	on := func(table string) string {
		left, right, _ := strings.Cut(tables[table], " = ")
		return anyOf(f.dice, left+" = "+right, right+" = "+left)
	}
	switch f.IntN(3) {
	case 0:
		f.note("comma join")
		g.from = strings.Join(f.some(len(order)+1, len(order)+1, append(order, "@sales f")...), ", ")
		for _, table := range order {
			g.where = append(g.where, on(table))
		}
		return
	case 1:
		g.from = order[0] + " JOIN @sales f ON " + on(order[0])
		order = order[1:]
	default:
		g.from = "@sales f"
	}
	for _, table := range order {
		g.from += " JOIN " + table + " ON " + on(table)
	}
}

const (
	toShops = "f.shop = s.id"
	toItems = "f.item = i.label"
)

// byForeignKey is for the views of the fact table alone.
func (f *forms) byForeignKey() (g grouping) {
	f.note("dimension join")
	keys := []string{"s.region", "s.area", "s.id", "f.channel", starDay, "UPPER(s.region)", "CONCAT(s.region, f.item, '-')", "s.area + f.shop", "COALESCE(s.region, 'none')"}
	switch f.IntN(8) {
	case 0, 1:
		f.note("left join")
		g.from = "@sales f LEFT JOIN @shops s ON " + toShops + anyOf(f.dice, "", "", " AND s.area > 0", " AND f.channel = 'web'")
	case 2:
		f.note("left join")
		g.from = "@shops s RIGHT JOIN @sales f ON " + toShops
	case 3:
		g.from = anyOf(f.dice,
			"(SELECT * FROM @sales WHERE item <> 'bee') f JOIN @shops s ON "+toShops,
			"@sales f JOIN (SELECT id, region, area FROM @shops WHERE land < 2) s ON "+toShops,
			"@sales f JOIN (SELECT id AS shop, id, region, area FROM @shops) s USING (shop)",
			"@sales f JOIN @shops s ON f.shop < s.id")
	case 4:
		f.inner(&g, map[string]string{"@shops s": toShops, "@items i": toItems})
		keys = append(keys, "i.kind", "i.weight")
	default:
		f.inner(&g, map[string]string{"@shops s": toShops})
	}
	g.keys = f.some(0, 2, keys...)
	g.measures = f.some(1, 3, append(salesMeasures,
		"COUNT(DISTINCT f.item)", "COUNT(DISTINCT s.region)", "MAX(s.area)", "COUNT(f.channel)", "SUM(f.price) / COUNT(*)",
		"SUM(CASE WHEN s.region = 'north' THEN f.qty ELSE 0 END)", "SUM(CASE WHEN s.area > 0 THEN 1 ELSE 0 END)",
		"SUM(CASE WHEN f.shop = 1 THEN f.price ELSE 0 END)",
		"COUNT(*) FILTER (WHERE s.area = 10)", "SUM(f.price) FILTER (WHERE f.channel = 'web')",
		anyOf(f.dice, "SUM(s.area)", "SUM(f.qty * f.buyer)", "COUNT(s.region)", "MIN(f.qty) FILTER (WHERE s.area = 20)"))...)
	filters := f.some(0, 1, salesFilters...)
	if f.nulls && f.chance(70) {
		filters = []string{"f.shop > 0", "f.channel <> 'post'"}
	}
	g.where = slices.Concat(g.where, f.during(), filters, f.some(0, 1, append(shopFilters, "(s.area = 0 OR f.item = 'ant')")...))
	return g
}

func (f *forms) semiJoin() grouping {
	f.note("semi or anti join")
	filter := anyOf(f.dice, shopFilters...)
	g := grouping{from: "@sales f", keys: f.some(0, 2, "f.item", "f.channel", "f.shop", starDay), measures: f.some(1, 2, salesMeasures...)}
	g.where = append(f.during(), anyOf(f.dice,
		"f.shop IN (SELECT id FROM @shops s WHERE "+filter+")",
		"f.shop NOT IN (SELECT id FROM @shops s WHERE "+filter+")",
		"EXISTS (SELECT 1 FROM @shops s WHERE s.id = f.shop AND "+filter+")",
		"NOT EXISTS (SELECT 1 FROM @shops s WHERE s.id = f.shop AND "+filter+")"))
	if f.chance(10) {
		// Only Pinot can tell that this one is correlated.
		g.where[len(g.where)-1] = "EXISTS (SELECT 1 FROM @shops WHERE id = shop AND area > 0)"
	} else if f.chance(15) {
		g.from = "@sales f LEFT JOIN @shops s ON " + toShops
		g.where[len(g.where)-1] = "s.id IS NULL"
	}
	return g
}

// forJoinView has the tables of the view of an inner join, or fewer, or more.
func (f *forms) forJoinView() (g grouping) {
	keys := []string{"f.paid", starDay, "DATETRUNC('WEEK', f.ts)"}
	filters := []string{"f.paid = true"}
	measures := []string{"SUM(f.qty)", "SUM(f.price)", "COUNT(*)", "MIN(f.qty)", "MAX(f.price)", "AVG(f.price)", "SUM(f.qty * f.buyer)", "SUM(f.qty) / COUNT(*)"}
	tables := map[string]string{}
	if f.chance(85) {
		tables["@shops s"] = toShops
		keys = append(keys, "s.region", "s.area", "UPPER(s.region)")
		filters = append(filters, shopFilters...)
		measures = append(measures, "SUM(s.area)", "COUNT(DISTINCT s.region)", "SUM(CASE WHEN s.area = 10 THEN f.qty ELSE 0 END)", "COUNT(*) FILTER (WHERE s.area > 0)",
			"SUM(CASE WHEN s.area = 20 THEN 1 ELSE 0 END)")
	}
	if f.chance(70) {
		tables["@items i"] = toItems
		keys = append(keys, "i.kind")
		filters = append(filters, "i.kind = 'toy'", "i.kind BETWEEN 'a' AND 'g'")
		measures = append(measures, "SUM(f.qty * i.weight)", "SUM(i.weight * f.qty)")
	}
	f.note([]string{"fewer tables", "fewer tables", "the view's join"}[len(tables)])
	g.from = "@sales f"
	if len(tables) > 0 {
		f.inner(&g, tables)
	}
	if len(tables) == 2 && f.chance(25) {
		f.note("more tables")
		g.from = "@sales f JOIN @items i ON " + toItems + " JOIN @shops s ON " + toShops + anyOf(f.dice, " JOIN", " LEFT JOIN") + " @lands l ON l.code * 10 = s.area"
		keys = append(keys, "l.continent")
	}
	g.keys = f.some(0, 3, keys...)
	g.measures = f.some(1, 3, measures...)
	g.where = slices.Concat(g.where, f.during(), f.some(0, 2, filters...))
	return g
}

func (f *forms) forOuterView() grouping {
	f.note("outer view")
	g := grouping{from: "@sales f" + anyOf(f.dice, " LEFT JOIN", " LEFT JOIN", " JOIN") + " @shops s ON " + toShops}
	g.keys = append(f.some(0, 2, "s.region", "s.area", "f.item", anyOf(f.dice, "s.region", "s.area", "UPPER(s.region)")), "f.paid")
	g.measures = f.some(1, 2, "SUM(f.qty)", "MAX(f.price)", "SUM(f.qty) + 1", anyOf(f.dice, "SUM(f.qty) / 2", "MIN(s.area)", "COUNT(*)", "COUNT(DISTINCT f.item)"))
	g.where = f.some(0, 1, append(shopFilters, "f.item = 'ant'", "f.paid = false")...)
	g.keys = slices.Compact(slices.Sorted(slices.Values(g.keys)))
	return g
}

func (f *forms) forSnowflake() grouping {
	f.note("snowflake")
	g := grouping{from: "@sales f JOIN @shops s ON " + toShops, keys: append(f.some(0, 1, "f.shop", "s.id", "f.qty"), "f.paid")}
	if f.chance(70) {
		g.from = anyOf(f.dice, g.from+" JOIN @lands l ON l.code = s.land", "@lands l JOIN @shops s ON s.land = l.code JOIN @sales f ON "+toShops)
		g.keys = append(g.keys, f.some(0, 1, "l.continent")...)
	}
	g.measures = f.some(1, 2, "SUM(f.price)", "COUNT(*)", "SUM(f.qty)", "MAX(f.qty)", "AVG(f.price)")
	g.where = append(f.some(0, 1, "f.shop <> 2", "s.id IN (1, 3)"), anyOf(f.dice, "f.qty > 2", "f.qty >= 4", "f.qty IN (3, 6)", "f.qty = 5", "f.qty > 1"))
	return g
}

// any draws what stands for a block.
func (f *forms) any() grouping {
	if f.chance(30) {
		g := f.joined()
		if len(g.keys) > 0 {
			return g
		}
		f.features = slices.DeleteFunc(f.features, func(feature string) bool { return feature != "null handling" })
	}
	return f.alone()
}

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func (g grouping) keyNames() string { return strings.Join(numbered("k", len(g.keys)), ", ") }

// selecting writes the grouping, with some more outputs.
func (g grouping) selecting(more ...string) string {
	var items []string
	for i, key := range g.keys {
		items = append(items, fmt.Sprintf("%s AS k%d", key, i))
	}
	for i, measure := range g.measures {
		items = append(items, fmt.Sprintf("%s AS m%d", measure, i))
	}
	return "SELECT " + strings.Join(append(items, more...), ", ") + g.tail()
}

func (g grouping) tail() string {
	text := " FROM " + g.from
	if len(g.where) > 0 {
		text += " WHERE " + strings.Join(g.where, " AND ")
	}
	if len(g.keys) > 0 {
		text += " GROUP BY " + strings.Join(g.keys, ", ")
	}
	return text
}

// finished writes a grouping as a whole query.
func (f *forms) finished(g grouping) string {
	text := g.selecting()
	if len(g.keys) == 0 {
		return text
	}
	if f.chance(25) {
		text = text[:strings.LastIndex(text, " GROUP BY ")] + " GROUP BY " + anyOf(f.dice, g.keyNames(), strings.Join(numbered("", len(g.keys)+1)[1:], ", "))
	}
	if f.chance(20) {
		text += " HAVING " + anyOf(f.dice, g.measures[0]+" > 20", "m0 > 3", g.keys[0]+" IS NOT NULL", "SUM(f.qty) > 100")
	}
	if f.chance(40) {
		f.sorted = true
		text += " ORDER BY " + anyOf(f.dice, "", "m0 DESC, ") + g.keyNames() + anyOf(f.dice, "", " DESC") + anyOf(f.dice, "", " LIMIT 3", " LIMIT 4 OFFSET 1")
	}
	return text
}

// aroundBlocks are the forms in which a grouping is a part of a query.
var aroundBlocks = []func(f *forms) string{
	func(f *forms) string {
		f.note("window over aggregates")
		g := f.any()
		keys := strings.Join(g.keys, ", ")
		m := g.measures[0]
		return g.selecting(anyOf(f.dice,
			fmt.Sprintf("SUM(%s) OVER (ORDER BY %s) AS running", m, keys),
			fmt.Sprintf("RANK() OVER (PARTITION BY %s ORDER BY %s DESC) AS place", g.keys[0], m),
			fmt.Sprintf("%s * 1.0 / SUM(%[1]s) OVER ()", m),
			fmt.Sprintf("%s - LAG(%[1]s) OVER (ORDER BY %s) AS growth", m, keys),
			fmt.Sprintf("COUNT(*) OVER (PARTITION BY %s)", g.keys[0]))) + anyOf(f.dice, "", "", " HAVING COUNT(*) > 30")
	},
	func(f *forms) string {
		f.note("window over a subquery")
		g := f.any()
		ranked := fmt.Sprintf("SELECT v.*, ROW_NUMBER() OVER (PARTITION BY k0 ORDER BY m0 DESC, %s) AS place FROM (%s) v", g.keyNames(), g.selecting())
		return anyOf(f.dice, ranked, "SELECT * FROM ("+ranked+") r WHERE place <= 2",
			fmt.Sprintf("SELECT k0, AVG(m0) OVER (ORDER BY %s ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM (%s) v", g.keyNames(), g.selecting()))
	},
	func(f *forms) string {
		f.note("set operation")
		g := f.any()
		other := g
		other.where = append(slices.Clone(g.where), anyOf(f.dice, "f.item = 'ant'", "f.shop < 3", "f.qty > 3"))
		operator := anyOf(f.dice, " UNION ALL ", " UNION ", " INTERSECT ", " EXCEPT ")
		return anyOf(f.dice, g.selecting()+operator+other.selecting(), "SELECT k0 FROM ("+g.selecting()+") a"+operator+"SELECT k0 FROM ("+other.selecting()+") b")
	},
	func(f *forms) string {
		f.note("outer aggregate")
		g := f.any()
		outer := anyOf(f.dice, "AVG(m0)", "COUNT(*)", "MAX(m0) - MIN(m0)", "COUNT(DISTINCT k0)", "PERCENTILE(m0, 50)", "SUM(m0)", "COUNT(k0), SUM(m0 * 2)")
		return anyOf(f.dice, "SELECT "+outer+" FROM ("+g.selecting()+") v", "SELECT k0, "+outer+" FROM ("+g.selecting()+" HAVING COUNT(*) > 5) v GROUP BY k0")
	},
	func(f *forms) string {
		f.note("wrapped")
		g := f.any()
		filter := anyOf(f.dice, "", "", " WHERE m0 > 10", " WHERE k0 IS NULL", " WHERE k0 IS NOT NULL", " WHERE CAST(k0 AS VARCHAR) <> 'web'", " WHERE m0 IS NOT NULL")
		inner := g.selecting() + anyOf(f.dice, "", " ORDER BY m0 DESC, "+g.keyNames()+" LIMIT 5")
		f.sorted = true
		return "SELECT " + anyOf(f.dice, "*", g.keyNames()+", m0 / 2, k0 IS NULL") + " FROM (" + inner + ") AS virtual_table" + filter + " ORDER BY " + g.keyNames() + " LIMIT 1000"
	},
	func(f *forms) string {
		f.note("saved join")
		g := f.forJoinView()
		var columns []string
		for i, key := range g.keys {
			columns = append(columns, fmt.Sprintf("%s AS c%d", key, i))
		}
		rows := grouping{from: g.from, where: g.where}
		saved := "SELECT " + strings.Join(append(columns, "f.qty", "f.price AS cost"), ", ") + rows.tail()
		outer := grouping{from: "(" + saved + ") v", keys: numbered("c", len(g.keys)), measures: f.some(1, 2, "SUM(qty)", "MAX(v.cost)", "COUNT(*)")}
		return outer.selecting()
	},
	func(f *forms) string {
		f.note("scalar subquery")
		g := f.any()
		total := grouping{from: g.from, where: g.where}
		scalar := "(SELECT " + g.measures[0] + total.tail() + ")"
		return anyOf(f.dice,
			"SELECT k0, m0 * 100.0 / "+scalar+" FROM ("+g.selecting()+") v",
			g.selecting()+" HAVING "+g.measures[0]+" * 8 > "+scalar,
			"SELECT id FROM @shops WHERE area * 100 < "+scalar,
			"SELECT id FROM @shops WHERE area < (SELECT SUM(qty) FROM @sales WHERE item = 'ant' GROUP BY "+anyOf(f.dice, "item", "item", "shop")+")")
	},
	func(f *forms) string {
		f.note("IN subquery")
		top := grouping{from: "@sales f", where: f.during(), keys: []string{"f.shop"}}
		list := "SELECT f.shop" + top.tail() + anyOf(f.dice, " ORDER BY SUM(f.qty) DESC, f.shop LIMIT 2", " HAVING SUM(f.price) > 90000")
		g := f.alone()
		g.where = append(g.where, "f.shop"+anyOf(f.dice, " IN (", " NOT IN (")+list+")")
		return anyOf(f.dice, g.selecting(), "SELECT id, region FROM @shops WHERE id"+anyOf(f.dice, " IN (", " NOT IN (")+list+")")
	},
	func(f *forms) string {
		f.note("join of blocks")
		g := f.alone()
		g.keys = g.keys[:1]
		before := g
		before.where = append(f.during(), f.some(0, 1, salesFilters...)...)
		join := anyOf(f.dice, "JOIN", "LEFT JOIN", "FULL JOIN")
		return fmt.Sprintf("WITH this AS (%s), earlier AS (%s) SELECT a.k0, b.k0, a.m0 - b.m0 AS growth FROM this a %s earlier b ON a.k0 = b.k0%s",
			g.selecting(), before.selecting(), join, anyOf(f.dice, "", "", " WHERE b.k0 IS NULL", " WHERE b.m0 > 5"))
	},
	func(f *forms) string {
		f.note("top with other")
		g := f.any()
		g.keys = g.keys[:1]
		return fmt.Sprintf("WITH totals AS (%s), best AS (SELECT k0 FROM totals ORDER BY m0 DESC, k0 LIMIT 2) "+
			"SELECT CASE WHEN b.k0 IS NULL THEN 'other' ELSE CAST(t.k0 AS VARCHAR) END AS slice, SUM(t.m0) FROM totals t LEFT JOIN best b ON t.k0 = b.k0 GROUP BY 1", g.selecting())
	},
	func(f *forms) string {
		f.note("series limit")
		key := anyOf(f.dice, "f.item", "f.shop", "f.channel")
		g := grouping{where: f.during(), keys: []string{starDay, key}, measures: f.some(1, 2, salesMeasures...)}
		top := grouping{from: "@sales f", where: g.where, keys: []string{key}, measures: g.measures[:1]}
		g.from = "@sales f JOIN (" + top.selecting() + " ORDER BY m0 DESC, k0 LIMIT 2) AS series_limit ON " + key + " = series_limit.k0"
		return "SELECT " + strings.Join(append(g.keys, g.measures...), ", ") + g.tail()
	},
	func(f *forms) string {
		f.note("block and dimension")
		g := grouping{from: "@sales f", where: f.during(), keys: []string{"f.shop"}, measures: f.some(1, 1, salesMeasures...)}
		return "SELECT s.region, v.m0 FROM @shops s " + anyOf(f.dice, "JOIN", "LEFT JOIN", "RIGHT JOIN") + " (" + g.selecting() + ") v ON v.k0 = s.id" +
			anyOf(f.dice, "", " WHERE "+anyOf(f.dice, shopFilters...))
	},
}
