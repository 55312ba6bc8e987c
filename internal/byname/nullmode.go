package byname

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/rel"
	"decant/internal/sql"
)

// A view is built with null handling or without it. A query that asks for the other
// mode is answered only where the definition gives the same rows in both.

// checkNullMode fails unless the view holds what its definition gives in a mode.
func (r *Reader) checkNullMode(ctx context.Context, snapshot *catalog.Snapshot, view *catalog.Entry, nullHandling bool) error {
	cause, err := r.whyModeMatters(ctx, snapshot, view, nullHandling)
	switch {
	case err != nil:
		return fmt.Errorf("cannot check view %s for nulls: %w", view.Name, err)
	case cause != "":
		return refusal.Invalid.Errorf("view %[1]s cannot be read with %[2]s=%[3]t, since %[4]s; leave the option out, or make a view with the property 'nullHandlingEnabled' = '%[3]t'",
			view.Name, pinot.OptionNullHandling, nullHandling, cause)
	}
	return nil
}

// whyModeMatters gives a reason why the view's rows may not be right in a mode, or nothing.
func (r *Reader) whyModeMatters(ctx context.Context, snapshot *catalog.Snapshot, view *catalog.Entry, nullHandling bool) (cause string, err error) {
	if view.NullHandling != nullHandling {
		cause, err = r.findNullInput(ctx, snapshot, view)
	}
	if cause != "" || err != nil || nullHandling || !view.HoldsNulls() {
		return cause, err
	}
	var declared []string
	for _, column := range view.Columns {
		declared = append(declared, column.Name)
	}
	column, err := r.columnWithNull(ctx, view.Storage.Table, view.CurrentRows(), declared)
	if column != "" {
		cause = "its column " + column + " has nulls"
	}
	return cause, err
}

// findNullInput looks for a null that the definition makes or reads.
func (r *Reader) findNullInput(ctx context.Context, snapshot *catalog.Snapshot, view *catalog.Entry) (cause string, err error) {
	use, err := nullUseOf(append(snapshot.Upstream(view.View), view))
	if err != nil {
		return "", err
	}
	if use.maker != nil {
		return fmt.Sprintf("its %v may give a null", use.maker), nil
	}
	for _, name := range snapshot.BaseTables(view) {
		table := r.baseTable(name)
		if table == nil {
			return "", fmt.Errorf("table %s has not been seen yet", name)
		}
		storesNulls := table.Schema.ColumnBasedNulls || slices.ContainsFunc(table.Configs, func(c pinot.TableConfig) bool { return c.Index.NullHandling })
		columns := use.columnsThatMatter(view, table)
		if !storesNulls || len(columns) == 0 {
			continue
		}
		column, err := r.columnWithNull(ctx, name, nil, columns)
		switch {
		case err != nil:
			return "", err
		case column != "":
			return fmt.Sprintf("column %s of %s has nulls", column, name), nil
		case !r.upToDate(snapshot, view):
			return fmt.Sprintf("it is stale, and %s may have had nulls", name), nil
		}
	}
	return "", nil
}

// nullUse is where nulls can come into some definitions.
type nullUse struct {
	maker sql.Expr        // may give a null when no column has one
	names map[string]bool // of columns, in lower case
}

func nullUseOf(definitions []*catalog.Entry) (*nullUse, error) {
	use := &nullUse{names: map[string]bool{}}
	for _, definition := range definitions {
		parsed, err := sql.ParseDefinition(definition.Query)
		if err != nil {
			return nil, err
		}
		sql.Walk(parsed.Query, sql.Visitor{Expr: use.note})
		for _, column := range definition.Columns { // which a * may have named
			use.note(sql.Col(column.Name))
		}
	}
	return use, nil
}

func (u *nullUse) note(e sql.Expr) {
	makesNull := false
	switch e := e.(type) {
	case *sql.Column:
		u.names[strings.ToLower(e.Name.Text)] = true
	case *sql.Call:
		makesNull = e.Func() == "nullif" || e.Filter != nil && e.Func() != "count"
	case *sql.Case:
		makesNull = e.Else == nil
	case *sql.Literal:
		makesNull = e.Kind == sql.NullLiteral
	}
	if makesNull {
		u.maker = e
	}
}

// columnsThatMatter lists a table's columns whose nulls would change a view.
func (u *nullUse) columnsThatMatter(view *catalog.Entry, table *pinot.Table) []string {
	if view.ShowsGroups() {
		// Without null handling, a key that is a plain column keeps its nulls all the same.
		exprs, kept := []sql.Expr{view.Filter.Expr, view.Having.Expr}, view.NullableKeys()
		for i, key := range view.Keys {
			if !slices.Contains(kept, i) {
				exprs = append(exprs, key.Expr.Expr)
			}
		}
		for _, computed := range view.Computed() {
			exprs = append(exprs, computed.Expr)
		}
		return rel.Columns(exprs...)
	}
	var columns []string
	for _, field := range table.Schema.Fields() {
		if u.names[strings.ToLower(field.Name)] {
			columns = append(columns, field.Name)
		}
	}
	return columns
}

// columnWithNull names one of some columns that has a null in the rows that pass a filter.
func (r *Reader) columnWithNull(ctx context.Context, table pinot.TableName, within sql.Expr, columns []string) (string, error) {
	anyNull := func(columns ...string) (bool, error) {
		var tests []sql.Expr
		for _, column := range columns {
			tests = append(tests, sql.Apply(sql.IsNull, sql.Col(column)))
		}
		rows, err := r.Client.Count(ctx, table, sql.Apply(sql.And, within, sql.Apply(sql.Or, tests...)))
		return rows > 0, err
	}
	// One query clears most reads. More are sent only to word the refusal.
	found, err := anyNull(columns...)
	if !found {
		return "", err
	}
	for _, column := range columns[1:] {
		if found, _ := anyNull(column); found {
			return column, nil
		}
	}
	return columns[0], nil
}
