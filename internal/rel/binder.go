package rel

import (
	"slices"
	"strconv"

	"decant/internal/aggregate"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// binder resolves the clauses of one SELECT, and keeps the first error.
type binder struct {
	*scope
	items   []sql.SelectItem // bound
	aliases names            // of the items
	err     error
}

func (b *binder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (s *scope) bind(sel *sql.Select) (*Block, error) {
	b := &binder{scope: s}
	for _, item := range sel.Items {
		if _, star := item.Expr.(*sql.Star); star {
			return nil, reason.UnsupportedQuery.Errorf("SELECT * is not supported; name the columns")
		}
		b.items = append(b.items, sql.SelectItem{Expr: b.resolve(item.Expr, nil), Alias: item.Alias})
	}
	b.aliases = namesOf(b.items, s.dialect.Profile.Has(quirk.AliasesIgnoreCase) && s.dialect.IgnoresCase)
	q := &Block{Outputs: b.items, Limit: sel.Limit, Offset: sel.Offset}
	q.Filter = sql.Apply(sql.And, s.filter, b.where(sel.Where))
	q.Having = b.resolve(sel.Having, b.alias)
	keys := &Index{}
	for _, key := range sel.GroupBy {
		q.addKey(keys, b.withoutAggregate("GROUP BY", b.term(key, false)))
	}
	for _, item := range sel.OrderBy {
		item.Expr = b.term(item.Expr, true)
		q.OrderBy = append(q.OrderBy, item)
	}
	b.fail(q.checkPlaces())
	if b.err != nil {
		return nil, b.err
	}
	err := q.settleShape(sel.Distinct, s.dialect)
	if err == nil && s.grouped {
		err = q.regroup()
	}
	if err == nil {
		err = s.settleMultiValues(q)
	}
	q.Retyped = s.dialect.Profile.Has(quirk.TypesEmptyOutputByName) && len(q.Keys) > 0 && slices.ContainsFunc(q.Outputs, s.hidesColumn)
	return q, err
}

func (s *scope) hidesColumn(output sql.SelectItem) bool {
	field, exists := s.table.Schema.Field(output.Alias.Text)
	column, plain := output.Expr.(*sql.Column)
	return exists && (!plain || column.Name.Text != field.Name)
}

func (b *binder) where(filter sql.Expr) sql.Expr {
	return b.withoutAggregate("WHERE", b.resolve(filter, nil))
}

func (b *binder) withoutAggregate(clause string, e sql.Expr) sql.Expr {
	call := sql.Find(e, aggregate.Is)
	if call != nil {
		b.fail(reason.UnsupportedQuery.Errorf("%s cannot hold the aggregate %v", clause, call))
	}
	return e
}

// ByPosition gives the item that a term of GROUP BY or ORDER BY names by its number, or nil.
func ByPosition(term sql.Expr, items []sql.SelectItem) sql.Expr {
	if literal, ok := term.(*sql.Literal); ok && literal.Kind == sql.NumberLiteral {
		n, err := strconv.Atoi(literal.Text)
		if err == nil && n >= 1 && n <= len(items) {
			return items[n-1].Expr
		}
	}
	return nil
}

// term resolves one term of GROUP BY or ORDER BY, which may be a position.
func (b *binder) term(e sql.Expr, ordering bool) sql.Expr {
	output := ByPosition(e, b.items)
	if column, ok := e.(*sql.Column); ok && ordering {
		output = b.aliased(column)
	}
	if output != nil {
		e = b.substitute(output)
	} else {
		e = b.resolve(e, b.alias)
	}
	if Constant(e) {
		b.fail(reason.UnsupportedQuery.Errorf("%v is neither a position in the select list nor an expression of a column", e))
	}
	return e
}

// aliased gives the output that a name is the alias of, or nil.
func (b *binder) aliased(column *sql.Column) sql.Expr {
	found := b.aliases.find(column.Name.Text)
	if len(found) == 0 || len(column.Qualifier) > 0 {
		return nil
	}
	if len(found) > 1 {
		b.fail(reason.UnsupportedQuery.Errorf("two outputs are named %v", column))
	}
	return found[0]
}

// alias is what a name means outside WHERE and the select list, if it is an alias.
// The single-stage engine prefers an alias to a column everywhere. The other
// engine's choice depends on the place.
func (b *binder) alias(column *sql.Column) sql.Expr {
	aliased := b.aliased(column)
	if aliased == nil {
		return nil
	}
	aliased = b.substitute(aliased)
	if b.dialect.Profile.Has(quirk.PrefersAliasByPlace) {
		shadowed, err := b.column(column)
		if err == nil && sql.Canonical(b.substitute(shadowed)) != sql.Canonical(aliased) {
			b.fail(reason.UnsupportedQuery.Errorf("%v is both an alias and a column", column))
		}
	}
	return aliased
}

// resolve spells out e's columns and checks its functions.
func (b *binder) resolve(e sql.Expr, alias func(*sql.Column) sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		switch e := e.(type) {
		case *sql.Call:
			if e.Func() != "lookup" || !b.dialect.Lookups {
				b.fail(checkCall(e))
			}
		case *sql.Column:
			if e.Name.Text == "*" && b.dialect.Profile.Has(quirk.ReadsQuotedStar) {
				return &sql.Star{}
			}
			if alias != nil {
				aliased := alias(e)
				if aliased != nil {
					return aliased
				}
			}
			resolved, err := b.column(e)
			b.fail(err)
			return b.substitute(resolved)
		}
		return nil
	})
}
