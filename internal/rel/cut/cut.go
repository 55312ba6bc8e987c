// Package cut finds the blocks of a query for the multi-stage engine, and takes out those that
// someone else can compute. A block is a SELECT that stands alone: it reads one table or one join,
// filters the rows and groups them.
//
// At each SELECT, from the outermost inwards, it offers these blocks until one is taken:
//
//  1. the SELECT as it is;
//  2. its keys and bare aggregates, which leaves its windows, arithmetic and subqueries behind;
//  3. the groups of some of its tables, by all that the rest of the SELECT reads of them, which is
//     then joined and grouped again. That is Yan and Larson's eager aggregation.
//
// The package does no I/O, and checks nothing that Pinot will check: whoever runs the rest must also
// see that Pinot accepts the original, and gives it the same columns. The errors are reasons.
package cut

import (
	"slices"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel/joins"
	"decant/internal/sql"
)

// Block is a part of a query that can be computed by itself.
type Block struct {
	Query *sql.Select
	// Written is a SELECT with the same columns, which Pinot must accept. It differs from Query
	// if that has had a subquery merged into it.
	Written *sql.Select
	// Place numbers the SELECT that it comes from, among those that read tables, from the outermost inwards.
	Place int
	// Above are conditions of the rest of the query that Pinot would move into the block's WHERE.
	// They are spelt as they would be there.
	Above []sql.Expr
	// Regrouped says that the block's aggregates were computed after a join, in the original.
	Regrouped bool
}

// Cutter takes blocks out of queries.
type Cutter struct {
	Schemas joins.Schemas
	// Joined are sets of tables whose join is worth offering by itself.
	Joined [][]pinot.TableName
	// Nulls says that the query runs with null handling.
	Nulls bool
	// Take is offered a block. If it takes it, it gives the name by which the rest is to read its rows.
	Take func(Block) (name sql.TableName, taken bool)
	// Refused hears why a SELECT could not be taken apart.
	Refused func(place int, why error)

	places int
}

func unsupported(format string, args ...any) error {
	return reason.UnsupportedQuery.Errorf(format, args...)
}

// Rest is what is left of a query once blocks have been taken out.
type Rest struct {
	// Query has no WITH.
	Query *sql.Select
	// Subqueries are those in its expressions, as they were before. None may be correlated.
	Subqueries []*sql.Select
}

// Cut does not change the query that it is given.
func (c *Cutter) Cut(query *sql.Select) (*Rest, error) {
	query, err := withoutCommonTables(query)
	if err != nil {
		return nil, err
	}
	rest := &Rest{Query: query}
	rest.Subqueries, err = c.uncorrelate(query)
	if err != nil {
		return nil, err
	}
	c.visit(query, nil)
	return rest, nil
}

// visit changes a query in place. The conditions from above are in terms of its outputs' names.
func (c *Cutter) visit(s *sql.Select, above []sql.Expr) {
	switch {
	case s.Set != nil:
		names := outputNames(s)
		for _, operand := range s.Set.Operands {
			c.visit(operand, renamed(above, names, outputNames(operand)))
		}
		return
	case s.Nested != nil:
		c.visit(s.Nested, above)
		return
	}
	conditions := conditionsIn(s, above)
	if s.From != nil && (groups(s) || s.Limit != nil) && c.offerAny(s, above) {
		conditions = conditionsIn(s, above)
	}
	for _, relation := range s.Relations() {
		if relation.Query != nil {
			c.visit(relation.Query, conditionsOn(relation, append(conditions, filtersOf(s)...)))
		}
	}
	for _, subquery := range subqueries(expressionsOf(s)...) {
		c.visit(subquery, nil)
	}
}

// offerAny offers the blocks of one SELECT, and reports whether one was taken.
func (c *Cutter) offerAny(s *sql.Select, above []sql.Expr) bool {
	if slices.ContainsFunc(s.Relations(), func(r sql.Relation) bool { return tableUnder(r.Source) != nil }) {
		return c.offer(s, s, conditionsIn(s, above))
	}
	merged := c.merged(s)
	if merged == nil {
		return c.offerOverGroups(s, conditionsIn(s, above))
	}
	taken := c.offer(merged, s, conditionsIn(merged, above))
	if taken {
		*s = *merged
	}
	return taken
}

// offer offers the blocks of a SELECT that reads tables. If one is taken, it leaves the rest in that SELECT's place.
func (c *Cutter) offer(s, written *sql.Select, conditions []sql.Expr) bool {
	c.places++
	from, err := joins.ReadFrom(s, c.Schemas)
	if err != nil {
		c.Refused(c.places, err)
		return false
	}
	if c.offerWhole(s, written, owned(conditions, from, from.Operands)) {
		return true
	}
	if !groups(s) {
		return false
	}
	for _, inside := range c.subsets(s, from) {
		x := newSplitter(s, from, inside, c.Nulls)
		core, rest, err := x.split()
		if err != nil {
			c.Refused(c.places, err)
			continue
		}
		name, taken := c.Take(Block{Query: core, Written: core, Place: c.places, Above: owned(conditions, from, inside), Regrouped: x.regroups})
		if taken {
			x.source.Table = name
			*s = *rest
			return true
		}
	}
	return false
}

// offerOverGroups offers a SELECT that aggregates one subquery's groups, which may merge into one
// block with it. If it is not taken, the subquery gets its own turn.
func (c *Cutter) offerOverGroups(s *sql.Select, conditions []sql.Expr) bool {
	inner := s.From.Query
	if inner == nil || inner.From == nil || !groups(s) || tableUnder(inner.From) == nil || len(conditions) > 0 {
		return false
	}
	c.places++
	taken := c.offerWhole(s, s, nil)
	if !taken {
		c.places--
	}
	return taken
}

func (c *Cutter) offerWhole(s, written *sql.Select, above []sql.Expr) bool {
	if !plain(s) {
		return false
	}
	name, taken := c.Take(Block{Query: new(*s), Written: new(*written), Place: c.places, Above: above})
	if taken {
		*s = sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: &sql.Source{Table: name}}
	}
	return taken
}

// plain reports whether a SELECT is basic, but for joining tables.
func plain(s *sql.Select) bool {
	if s.From.Join == nil {
		return sql.BasicQuery(s)
	}
	alone := *s
	alone.From = joins.FlatName.Source()
	alone.Where = sql.Apply(sql.And, filtersOf(s)...)
	joinsSubquery := slices.ContainsFunc(s.Relations(), func(r sql.Relation) bool { return !r.IsTable() })
	return !joinsSubquery && sql.BasicQuery(&alone)
}

// subsets lists the sets of operands that are worth grouping by themselves, the largest first.
func (c *Cutter) subsets(s *sql.Select, from *joins.From) (subsets [][]*joins.Operand) {
	add := func(keep func(*joins.Operand) bool) {
		subset := slices.DeleteFunc(slices.Clone(from.Operands), func(o *joins.Operand) bool { return !keep(o) })
		rooted := slices.ContainsFunc(subset, func(o *joins.Operand) bool { return !o.Left })
		if rooted && !slices.ContainsFunc(subsets, func(other []*joins.Operand) bool { return slices.Equal(other, subset) }) {
			subsets = append(subsets, subset)
		}
	}
	for _, tables := range c.Joined {
		add(func(o *joins.Operand) bool { return o.Table != nil && slices.Contains(tables, o.Table.Name) })
	}
	// The table whose columns are aggregated is most likely the large one.
	measured := map[*joins.Operand]bool{}
	for _, column := range joins.Columns(aggregatesIn(expressionsOf(s)...)...) {
		measured[from.Owner(column)] = true
	}
	for _, wanted := range []bool{true, false} {
		for _, operand := range from.Operands {
			if measured[operand] == wanted && operand.Known() && tableUnder(operand.Source) != nil {
				add(func(o *joins.Operand) bool { return o == operand })
			}
		}
	}
	slices.SortStableFunc(subsets, func(a, b []*joins.Operand) int { return len(b) - len(a) })
	return subsets
}

// tableUnder gives the table whose rows a source only filters and projects, or nil.
func tableUnder(source *sql.Source) *sql.Source {
	if source.IsTable() {
		return source
	}
	s := source.Query
	if s == nil || s.From == nil || groups(s) || s.Limited() || s.Windowed() {
		return nil
	}
	return tableUnder(s.From)
}
