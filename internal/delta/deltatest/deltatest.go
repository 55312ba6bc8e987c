// Package deltatest makes up definitions, for the tests that compare patched views with their queries.
//
// Every table has the whole numbers id, link and amount, and the text kind. So has every query, and any can be the input of another.
package deltatest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Columns are those of every table and query.
const Columns = "id, link, kind, amount"

// Generator makes up queries that give the same rows at every run.
type Generator struct {
	Random *rand.Rand
	// Tables are the names to read. A link is an id of any of them.
	Tables []string
	// ManyToMany also joins on other columns than link and id, which multiplies the rows.
	ManyToMany bool
}

func (g *Generator) pick(choices ...string) string { return choices[g.Random.IntN(len(choices))] }

// Query nests up to a number of levels.
func (g *Generator) Query(levels int) string {
	from := func() string { return g.source(levels-1) + " AS t" }
	switch g.Random.IntN(12) {
	case 0:
		return fmt.Sprintf("SELECT %s FROM %s WHERE amount > %d", Columns, from(), g.Random.IntN(50))
	case 1:
		return fmt.Sprintf("SELECT t.link AS id, %s(t.id) AS link, kind, SUM(t.amount) AS amount FROM %s GROUP BY t.link, kind%s",
			g.pick("MIN", "MAX"), from(), g.pick("", " HAVING SUM(t.amount) > 60"))
	case 2:
		ranked := fmt.Sprintf("SELECT %s, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY amount, id, link, kind) AS place FROM %s", Columns, g.pick("link", "id"), from())
		return fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE place = 1", Columns, ranked)
	case 3:
		return fmt.Sprintf("SELECT id, link, kind, SUM(t.amount) OVER (PARTITION BY %s) AS amount FROM %s", g.pick("link", "link, kind"), from())
	case 4:
		return fmt.Sprintf("SELECT %s FROM %s %s SELECT %s FROM %s", Columns, from(), g.pick("UNION ALL", "UNION ALL", "EXCEPT"), Columns, from())
	case 5:
		return fmt.Sprintf("SELECT %s FROM %s WHERE amount * 2 > (SELECT MAX(amount) FROM %s)", Columns, from(), g.pick(g.Tables...))
	case 6:
		return fmt.Sprintf("SELECT COALESCE(a.link, b.id) AS id, b.link, a.kind, a.amount FROM %s AS a FULL JOIN %s AS b ON a.link = b.id",
			g.source(levels-1), g.source(levels-1))
	}
	return g.join(levels)
}

func (g *Generator) source(levels int) string {
	if levels == 0 || g.Random.IntN(3) > 0 {
		return g.pick(g.Tables...)
	}
	return "(" + g.Query(levels) + ")"
}

func (g *Generator) join(levels int) string {
	aliases := []string{"a"}
	from := g.source(levels-1) + " AS a"
	var where []string
	commas := g.Random.IntN(6) == 0
	for _, alias := range []string{"b", "c", "d"}[:1+g.Random.IntN(3)] {
		condition := g.condition(g.pick(aliases...), alias)
		if commas {
			from += fmt.Sprintf(", %s AS %s", g.source(levels-1), alias)
			where = append(where, condition)
		} else {
			kind := g.pick("JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
			from += fmt.Sprintf(" %s %s AS %s ON %s", kind, g.source(levels-1), alias, condition)
		}
		aliases = append(aliases, alias)
	}
	if g.Random.IntN(4) == 0 {
		where = append(where, g.pick(aliases...)+".amount > 10")
	}
	if where != nil {
		from += " WHERE " + strings.Join(where, " AND ")
	}
	of := func(column string) string { return g.pick(aliases...) + "." + column }
	id, kind := g.pick("a.id", "a.id", of("id")), of("kind")
	if g.Random.IntN(3) > 0 {
		return fmt.Sprintf("SELECT %s, %s, %s, %s FROM %s", id, of("link"), kind, of("amount"), from)
	}
	return fmt.Sprintf("SELECT %s, COUNT(DISTINCT %s) AS link, %s, %s(%s) AS amount FROM %s GROUP BY %s, %s",
		id, of("link"), kind, g.pick("SUM", "MIN", "MAX"), of("amount"), from, id, kind)
}

func (g *Generator) condition(left, right string) string {
	condition := fmt.Sprintf("%s.link = %s.id", left, right)
	if g.ManyToMany {
		condition = g.pick(condition, condition, fmt.Sprintf("%s.link = %s.id", right, left), fmt.Sprintf("%s.link = %s.link", left, right))
	}
	if g.Random.IntN(6) == 0 {
		condition += fmt.Sprintf(" AND %s.amount > 20", right)
	}
	return condition
}
