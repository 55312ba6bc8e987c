package rewrite

import (
	"context"
	"fmt"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// maxExpanded bounds the text of a query in which plain views name each other many times over.
const maxExpanded = 16 << 20

// expander puts a subquery in the place of each name of a view. It writes each view out
// once and shares that tree among its mentions, so its work grows only with the
// definitions, however long the text would be.
type expander struct {
	snapshot     *catalog.Snapshot
	nullHandling bool
	// plainOnly leaves the names of materialized views as they are.
	plainOnly bool
	// notBasic says that one of the definitions is not a basic query.
	notBasic bool

	views map[*catalog.Entry]*expansion
	// written is every query that went into the expansions, each once and as it was typed.
	written []*sql.Select
}

// expansion is a query that names no view.
type expansion struct {
	query  *sql.Select
	length int             // of its text, to within a few bytes for each mention
	tables []sql.TableName // that it reads, each once, in the order of the text
	seen   map[sql.TableName]bool
}

func newExpander(snapshot *catalog.Snapshot, nullHandling bool) *expander {
	return &expander{snapshot: snapshot, nullHandling: nullHandling, views: map[*catalog.Entry]*expansion{}}
}

// expand writes out the views in a query whose names belong to a database.
func (x *expander) expand(ctx context.Context, query *sql.Select, database string) (*expansion, error) {
	x.written = append(x.written, query)
	out := &expansion{length: len(query.String()), seen: map[sql.TableName]bool{}}
	var err error
	out.query = sql.Walk(query, sql.Visitor{Table: func(mention *sql.Source, scope sql.Scope) (replacement *sql.Source) {
		if err != nil || scope.Hides(mention.Table) {
			return nil
		}
		name, _ := pinot.ResolveName(mention.Table, database) // a contradiction names no view
		view := x.snapshot.Object(name)
		if view == nil || x.plainOnly && !view.Plain {
			out.reads(mention.Table)
			return nil
		}
		replacement, err = x.substitute(ctx, out, view, mention, scope)
		return replacement
	}})
	return out, err
}

func (e *expansion) reads(table sql.TableName) {
	if !e.seen[table] {
		e.seen[table] = true
		e.tables = append(e.tables, table)
	}
}

// substitute gives the subquery for one mention of a view, and adds it to the outer query's account.
func (x *expander) substitute(ctx context.Context, outer *expansion, view *catalog.Entry, mention *sql.Source, scope sql.Scope) (*sql.Source, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	inner, err := x.view(ctx, view)
	if err != nil {
		return nil, err
	}
	outer.length += inner.length
	if outer.length > maxExpanded {
		return nil, fmt.Errorf("with its views written out, the query is longer than %d bytes", maxExpanded)
	}
	for _, table := range inner.tables {
		if scope.Hides(table) {
			return nil, fmt.Errorf("view %s reads %v, which WITH hides here; give the WITH query another name", view.Name, table)
		}
		outer.reads(table)
	}
	// A hint is about how a table is stored, so it is left out.
	return &sql.Source{Query: inner.query, Alias: mention.Name(), Columns: mention.Columns}, nil
}

func (x *expander) view(ctx context.Context, view *catalog.Entry) (*expansion, error) {
	if known := x.views[view]; known != nil {
		return known, nil
	}
	if !view.Plain {
		x.views[view] = x.storedRows(view)
		return x.views[view], nil
	}
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil {
		return nil, fmt.Errorf("cannot read the query of view %s: %w", view.Name, err)
	}
	x.notBasic = x.notBasic || definition.NotBasic != nil
	out, err := x.expand(ctx, definition.Query, view.Name.Database())
	if err != nil {
		return nil, err
	}
	if len(view.Columns) > 0 {
		renamed := &sql.Source{Query: out.query, Alias: sql.Quote(view.Name.Bare())}
		for _, column := range view.Columns {
			renamed.Columns = append(renamed.Columns, sql.Quote(column.Name))
		}
		out.query = &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: renamed}
		out.length += len(sql.NameList(renamed.Columns))
	}
	x.views[view] = out
	return out, nil
}

func (x *expander) storedRows(view *catalog.Entry) *expansion {
	storage := view.Storage.Table.With(pinot.Offline).Source()
	rows := withTrueValues(sql.Select{Items: declared(view.View), From: storage}, view)
	rows.Where = shownRows(view, x.nullHandling)
	return &expansion{query: rows, length: len(rows.String()), tables: []sql.TableName{storage.Table}}
}

// ExpandPlain writes out the plain views in a basic request, which then is for the multi-stage
// engine and can be matched like any other. It is not ok if that leaves no basic query.
func ExpandPlain(ctx context.Context, request Request, snapshot *catalog.Snapshot) (_ Request, ok bool) {
	x := newExpander(snapshot, false)
	x.plainOnly = true
	expanded, err := x.expand(ctx, request.Select, request.Database)
	if err != nil || x.notBasic || request.Options.is(pinot.OptionMultiStage, "false") {
		return request, false
	}
	for view := range x.views {
		if request.Database == "" && view.Name.Database() != "" {
			return request, false // its tables would be looked for in the default database
		}
	}
	request.Select = expanded.query
	request.Options = request.Options.with(pinot.OptionMultiStage, "true")
	return request, true
}
