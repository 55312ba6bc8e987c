package joins

import (
	"cmp"
	"slices"

	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Canonical writes a FROM clause that is the same however the Join was spelt. It starts with one of the
// tables, and names each by its own name. The conditions that do not join are left to Filtered.
func (j *Join) Canonical(first pinot.TableName) (*sql.Source, error) {
	if slices.ContainsFunc(j.Members, func(m Member) bool { return m.Left }) {
		return nil, reason.JoinNotRewritten.Errorf("it has an outer join")
	}
	waiting := slices.DeleteFunc(slices.Clone(j.Members), func(m Member) bool { return m.Table.Name == first })
	slices.SortFunc(waiting, func(a, b Member) int { return cmp.Compare(a.Table.Name, b.Table.Name) })
	joined := []pinot.TableName{first}
	from := &sql.Source{Table: first.AsWritten()}
	for len(waiting) > 0 {
		next := slices.IndexFunc(waiting, func(m Member) bool { return j.linking(joined, m.Table.Name) != nil })
		if next < 0 {
			return nil, reason.JoinNotRewritten.Errorf("table %s is not joined on equal columns", waiting[0].Table.Name)
		}
		name := waiting[next].Table.Name
		on := j.Qualified(j.linking(joined, name))
		from = &sql.Source{Join: &sql.Join{Kind: sql.InnerJoin, Left: from, Right: &sql.Source{Table: name.AsWritten()}, On: on}}
		joined = append(joined, name)
		waiting = slices.Delete(waiting, next, next+1)
	}
	return from, nil
}

// linking gives the equalities between one table and some others, or nil.
func (j *Join) linking(others []pinot.TableName, table pinot.TableName) (on sql.Expr) {
	equal, _ := j.separate(j.Terms)
	for _, class := range equal {
		known := slices.IndexFunc(class, func(name string) bool { return slices.Contains(others, j.columns[name].table.Name) })
		for _, name := range class {
			if known >= 0 && belongsTo(table)(name) {
				on = sql.Apply(sql.And, on, sql.Apply(sql.Eq, sql.Col(class[known]), sql.Col(name)))
			}
		}
	}
	return on
}

// Qualified writes an expression of the flat table for the FROM clause that Canonical gives.
func (j *Join) Qualified(e sql.Expr) sql.Expr {
	return sql.Replace(e, func(e sql.Expr) sql.Expr {
		flat, ok := e.(*sql.Column)
		if !ok {
			return nil
		}
		member, field := j.locate(flat.Name.Text)
		if member == nil {
			return e
		}
		return &sql.Column{Qualifier: []sql.Ident{sql.Name(member.Table.Name.Bare())}, Name: sql.Name(field)}
	})
}
