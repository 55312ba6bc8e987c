package joins

import (
	"fmt"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Link is the join of one table, the child, to another. It is lossless if it keeps each of the
// parent's rows exactly once. Pinot has no foreign keys, so a build measures that.
type Link struct {
	Parent, Child pinot.TableName
	// Left says that a row with no match is kept anyway.
	Left bool

	pairs []pair
}

// pair is a column of the parent, and the child's that it must equal.
type pair struct{ parent, child string }

// String names the link in the buckets for which it is lossless, so it can never change.
func (l Link) String() string {
	var texts []string
	for _, p := range l.pairs {
		texts = append(texts, FlatColumn(l.Parent, p.parent)+" = "+FlatColumn(l.Child, p.child))
	}
	slices.Sort(texts)
	if l.Left {
		return "left " + strings.Join(texts, " and ")
	}
	return strings.Join(texts, " and ")
}

// graph is what is left of a Join after some of its tables have been taken away.
type graph struct {
	join    *Join
	members []Member
	equal   classes
}

func (j *Join) graph(terms []sql.Expr) *graph {
	equal, _ := j.separate(terms)
	return &graph{join: j, members: slices.Clone(j.Members), equal: equal}
}

func (g *graph) remove(table pinot.TableName) {
	g.members = slices.DeleteFunc(g.members, func(m Member) bool { return m.Table.Name == table })
	g.equal = g.equal.without(table)
}

// links lists the ways in which a table hangs from just one other, with nothing hanging from it.
func (g *graph) links(child Member) (links []Link) {
	ofChild := belongsTo(child.Table.Name)
	for _, other := range g.members {
		readsChild := slices.ContainsFunc(Columns(other.On...), func(c *sql.Column) bool { return ofChild(c.Name.Text) })
		if readsChild && other.Table != child.Table {
			return nil
		}
	}
	equal := g.equal
	if child.Left {
		// Any further condition only leaves fewer matches.
		equal = nil
		for _, term := range child.On {
			if a, b, ok := g.join.equality(term); ok {
				equal = append(equal, []string{a, b})
			}
		}
	}
	for _, parent := range g.members {
		pairs := g.pairs(equal, parent.Table.Name, child.Table.Name)
		if parent.Table != child.Table && len(pairs) > 0 {
			links = append(links, Link{Parent: parent.Table.Name, Child: child.Table.Name, Left: child.Left, pairs: pairs})
		}
	}
	return links
}

// pairs gives nothing unless the parent has a column in each of the child's classes.
func (g *graph) pairs(equal classes, parent, child pinot.TableName) (pairs []pair) {
	for _, class := range equal {
		ofParent := slices.IndexFunc(class, belongsTo(parent))
		for _, name := range class {
			if !belongsTo(child)(name) {
				continue
			}
			if ofParent < 0 {
				return nil
			}
			pairs = append(pairs, pair{g.join.columns[class[ofParent]].field.Name, g.join.columns[name].field.Name})
		}
	}
	return pairs
}

// prune takes tables away from the leaves inwards, for as long as one has a link that may go.
func (g *graph) prune(choose func([]Link) *Link) (removed []Link) {
	for i := 0; i < len(g.members); i++ {
		link := choose(g.links(g.members[i]))
		if link != nil {
			removed = append(removed, *link)
			g.remove(link.Child)
			i = -1 // another table may have become a leaf
		}
	}
	return removed
}

// Links lists the links by which the Join's other tables hang from a root.
func (j *Join) Links(root pinot.TableName) []Link {
	return j.graph(j.Terms).prune(func(links []Link) *Link {
		if len(links) == 0 || links[0].Child == root {
			return nil
		}
		toRoot := slices.IndexFunc(links, func(link Link) bool { return link.Parent == root })
		return &links[max(toRoot, 0)]
	})
}

// Measure is the multi-stage query whose one row Lossless reads, for those of the parent's rows that pass a filter.
func (l Link) Measure(filter sql.Expr) *sql.Select {
	parents := &sql.Select{From: l.Parent.Source(), Where: filter}
	children := &sql.Select{From: l.Child.Source()}
	of := func(side, name string) sql.Expr {
		return &sql.Column{Qualifier: []sql.Ident{sql.Name(side)}, Name: sql.Name(name)}
	}
	var on sql.Expr
	for i, p := range l.pairs {
		name := fmt.Sprint("decant_", i)
		parents.Items = append(parents.Items, sql.SelectItem{Expr: sql.Col(p.parent), Alias: sql.Name(name)})
		parents.GroupBy = append(parents.GroupBy, sql.Col(p.parent))
		children.Items = append(children.Items, sql.SelectItem{Expr: sql.Col(p.child), Alias: sql.Name(name)})
		children.GroupBy = append(children.GroupBy, sql.Col(p.child))
		on = sql.Apply(sql.And, on, sql.Apply(sql.Eq, of("p", name), of("c", name)))
	}
	count := sql.Fn("COUNT", &sql.Star{})
	parents.Items = append(parents.Items, sql.SelectItem{Expr: count, Alias: sql.Name("decant_rows")})
	children.Items = append(children.Items, sql.SelectItem{Expr: count, Alias: sql.Name("decant_rows")})
	matches := of("c", "decant_rows")
	return &sql.Select{
		Items: []sql.SelectItem{{Expr: count}, {Expr: sql.Fn("COUNT", matches)}, {Expr: sql.Fn("SUM", matches)}},
		From: &sql.Source{Join: &sql.Join{
			Kind: sql.LeftJoin, On: on,
			Left: &sql.Source{Query: parents, Alias: sql.Name("p")}, Right: &sql.Source{Query: children, Alias: sql.Name("c")},
		}},
	}
}

// Lossless reads the reply to Measure: the parent's keys, those of them with a match, and all their matches.
func (l Link) Lossless(row []pinot.Value) bool {
	keys := row[0].Int()
	matched := row[1].Int()
	matches := row[2].Int()
	return matches == matched && (l.Left || matched == keys)
}
