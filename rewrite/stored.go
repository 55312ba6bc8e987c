package rewrite

import (
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// This file says what a stored view's rows and columns are in terms of its storage table.

// shownRows keeps a view's rows in its storage table, for a query that runs with or
// without null handling.
func shownRows(view *catalog.Entry, nullHandling bool) sql.Expr {
	current := catalog.InParts(view.Parts()...)
	return sql.Apply(sql.And, current, view.KindsShown(nullHandling))
}

// ReadsNulls reports whether a query on some stored views runs with null handling:
// as it asks or, if it does not say, as the views were built.
func (o Options) ReadsNulls(views []*catalog.Entry) bool {
	return o.NullHandling(slices.ContainsFunc(views, func(view *catalog.Entry) bool { return view.HoldsNulls() }))
}

// SetsNullHandling reports whether the query says if it wants null handling.
func (o Options) SetsNullHandling() bool {
	_, given := o.values[pinot.OptionNullHandling]
	return given
}

// restoredColumns gives the expression that reads each declared column in which
// stand-ins are stored, by the column's name.
func restoredColumns(view *catalog.Entry) map[string]sql.Expr {
	restored, parts := map[string]sql.Expr{}, view.Parts()
	for _, column := range view.Columns {
		value := view.StoredValue(column.Name, parts...)
		if _, plain := value.(*sql.Column); !plain {
			restored[column.Name] = value
		}
	}
	return restored
}

// withTrueValues has a query on a view's declared columns read the values that
// stand-ins stand for. The query has no * and no subquery. An output that is a column
// keeps its name; any other needs an alias to keep it.
func withTrueValues(s sql.Select, view *catalog.Entry) *sql.Select {
	restored := restoredColumns(view)
	if len(restored) == 0 {
		return &s
	}
	// find gives the name under which e is restored, or nothing.
	find := func(e sql.Expr) string {
		column, ok := e.(*sql.Column)
		if !ok {
			return ""
		}
		field, _ := view.Storage.Schema.Field(column.Name.Text)
		if restored[field.Name] == nil {
			return ""
		}
		return field.Name
	}
	inRow := func(e sql.Expr) sql.Expr { return restored[find(e)] }

	// After the select list, Pinot takes a name for an alias if there is one.
	aliases := map[string]bool{}
	inResult := func(e sql.Expr) sql.Expr {
		name := find(e)
		switch {
		case name == "":
			return nil
		case aliases[e.(*sql.Column).Name.Text]:
			return e
		case aliases[name]:
			return sql.Col(name)
		}
		return restored[name]
	}

	s.Items, s.GroupBy, s.OrderBy = slices.Clone(s.Items), slices.Clone(s.GroupBy), slices.Clone(s.OrderBy)
	for i, item := range s.Items {
		if name := find(item.Expr); name != "" && item.Alias.Text == "" && !aliases[name] {
			item.Alias = sql.Quote(name)
		}
		aliases[item.Alias.Text] = true
		s.Items[i] = sql.SelectItem{Expr: sql.Replace(item.Expr, inRow), Alias: item.Alias}
	}
	s.Where = sql.Replace(s.Where, inRow)
	for i := range s.GroupBy {
		s.GroupBy[i] = sql.Replace(s.GroupBy[i], inResult)
	}
	s.Having = sql.Replace(s.Having, inResult)
	for i := range s.OrderBy {
		s.OrderBy[i].Expr = sql.Replace(s.OrderBy[i].Expr, inResult)
	}
	return &s
}

// LosesName reports whether Pinot would name an output of a single-stage query on a
// view after the expression that restores a column, and not after the column.
func LosesName(item sql.SelectItem, view *catalog.Entry) bool {
	if _, plain := item.Expr.(*sql.Column); plain || item.Alias.Text != "" {
		return false
	}
	for name := range restoredColumns(view) {
		names := func(e sql.Expr) bool {
			column, ok := e.(*sql.Column)
			return ok && strings.EqualFold(column.Name.Text, name)
		}
		if sql.Find(item.Expr, names) != nil {
			return true
		}
	}
	return false
}
