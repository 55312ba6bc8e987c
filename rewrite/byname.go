package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/sql"
)

// ReadByName restates a script that names views so that it reads their current parts and
// declared columns. If the request has a Select, that takes the place of the script's query.
func ReadByName(ctx context.Context, script *sql.Script, request Request, snapshot *catalog.Snapshot, named []*catalog.Entry) (*plan.Delegate, error) {
	query := request.Select
	if query == nil {
		query = script.Query()
	}
	plain := slices.ContainsFunc(named, func(view *catalog.Entry) bool { return view.Plain })
	nullHandling := request.Options.ReadsNulls(Stored(snapshot, named))
	read := &plan.Delegate{MultiStage: request.Options.MultiStage() || plain, Views: Stored(snapshot, named)}
	var err error
	if read.MultiStage {
		query, err = onMultiStage(ctx, read, query, request.Database, newExpander(snapshot, nullHandling), named)
	} else {
		query, err = onSingleStage(read, query, named[0], nullHandling)
	}
	if err != nil {
		return nil, err
	}

	restated := &sql.Script{Statement: query}
	if explain, ok := script.Statement.(*sql.Explain); ok {
		restated.Statement = &sql.Explain{Keywords: explain.Keywords, Query: query}
	}
	setUnlessGiven := func(name, value string) {
		if _, given := request.Options.values[name]; !given {
			restated.Options = append(restated.Options, sql.Option{Name: name, Value: value})
		}
	}
	if plain {
		setUnlessGiven(pinot.OptionMultiStage, "true")
	}
	if nullHandling || !read.MultiStage {
		setUnlessGiven(pinot.OptionNullHandling, strconv.FormatBool(nullHandling))
	}
	if nullHandling && !read.MultiStage {
		setUnlessGiven(pinot.OptionServerFinal, "false") // or a lone server's nulls arrive as zeros
	}
	restated.Options = append(restated.Options, script.Options...)
	read.SQL = restated.String()
	return read, nil
}

// onMultiStage writes views out as subqueries, and records what the result reads.
func onMultiStage(ctx context.Context, r *plan.Delegate, query *sql.Select, database string, x *expander, named []*catalog.Entry) (*sql.Select, error) {
	for _, view := range named {
		if database == "" && view.Name.Database() != "" {
			return nil, fmt.Errorf("the multi-stage engine needs the database header to read %s", view.Name)
		}
	}
	expanded, err := x.expand(ctx, query, database)
	if err != nil {
		return nil, err
	}
	for _, table := range expanded.tables {
		name, _ := pinot.ResolveName(table, database) // a contradiction names no table
		r.Tables = append(r.Tables, name)
	}
	r.ReadsElsewhere = sql.TraitsOf(x.written...).ReadsByFunction()
	return expanded.query, nil
}

// onSingleStage puts a view's storage in its place, and records what the result reads.
func onSingleStage(r *plan.Delegate, query *sql.Select, view *catalog.Entry, nullHandling bool) (*sql.Select, error) {
	traits := sql.TraitsOf(query)
	if len(traits.Tables) != 1 {
		return nil, errNeedsMultiStage
	}
	r.Tables = []pinot.TableName{view.Storage.Table}
	r.ReadsElsewhere = traits.ReadsByFunction()
	return innermostOnStorage(*query, view, nullHandling, traits.Gapfills)
}

var errNeedsMultiStage = errors.New("only the multi-stage engine runs joins, set operations, subqueries and WITH; set useMultistageEngine=true")

// innermostOnStorage restates the SELECT that names a view. The single-stage engine runs
// a subquery only to fill gaps, and the levels around it see only its outputs.
func innermostOnStorage(s sql.Select, view *catalog.Entry, nullHandling, gapfills bool) (*sql.Select, error) {
	switch {
	case s.With != nil || s.From == nil || s.From.Columns != nil:
		return nil, errNeedsMultiStage
	case s.From.IsTable():
		return onStorage(s, view, nullHandling)
	case s.From.Query == nil || !gapfills:
		return nil, errNeedsMultiStage
	}
	inner, err := innermostOnStorage(*s.From.Query, view, nullHandling, gapfills)
	s.From = &sql.Source{Query: inner, Alias: s.From.Alias}
	return &s, err
}

// Stored lists the materialized views that are read when some views are named.
func Stored(snapshot *catalog.Snapshot, named []*catalog.Entry) []*catalog.Entry {
	var names []pinot.TableName
	for _, view := range named {
		names = append(names, view.Name)
	}
	_, views := snapshot.Sources(names...)
	return views
}

// declared is what * stands for: the columns in name order, as for any table.
func declared(view *catalog.View) []sql.SelectItem {
	var items []sql.SelectItem
	for _, column := range view.Columns {
		items = append(items, sql.SelectItem{Expr: sql.Col(column.Name)})
	}
	slices.SortFunc(items, func(a, b sql.SelectItem) int {
		return strings.Compare(a.Expr.(*sql.Column).Name.Text, b.Expr.(*sql.Column).Name.Text)
	})
	return items
}

// onStorage restates a SELECT from one view for that view's storage table.
func onStorage(s sql.Select, view *catalog.Entry, nullHandling bool) (*sql.Select, error) {
	var err error
	unqualified := func(e sql.Expr) sql.Expr {
		return sql.Replace(e, func(e sql.Expr) sql.Expr {
			column, ok := e.(*sql.Column)
			if !ok {
				return nil
			}
			if name := column.Name.Text; strings.HasPrefix(strings.ToLower(name), catalog.HiddenPrefix) || strings.HasPrefix(name, "$") {
				err = fmt.Errorf("view %s has no column %s", view.Name, name)
			}
			return &sql.Column{Name: column.Name}
		})
	}
	items, groupBy, orderBy := s.Items, s.GroupBy, s.OrderBy
	s.Items, s.GroupBy, s.OrderBy = nil, nil, nil
	for _, item := range items {
		if _, star := item.Expr.(*sql.Star); star {
			s.Items = append(s.Items, declared(view.View)...)
		} else {
			s.Items = append(s.Items, sql.SelectItem{Expr: unqualified(item.Expr), Alias: item.Alias})
		}
	}
	for _, key := range groupBy {
		s.GroupBy = append(s.GroupBy, unqualified(key))
	}
	for _, item := range orderBy {
		item.Expr = unqualified(item.Expr)
		s.OrderBy = append(s.OrderBy, item)
	}
	s.From, s.Where, s.Having = view.Storage.Table.Source(), unqualified(s.Where), unqualified(s.Having)
	stored := withTrueValues(s, view)
	stored.Where = sql.Apply(sql.And, shownRows(view, nullHandling), stored.Where)
	return stored, err
}
