package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// CheckEstimates fails for a query that seems to merge a view's sketches, as
// DISTINCTCOUNTHLL(users) does, where the column holds their estimates. Pinot would
// count the distinct estimates.
func CheckEstimates(query *sql.Select, database string, snapshot *catalog.Snapshot, views []*catalog.Entry) (err error) {
	var tables []*sql.Source // those that are no views
	for _, source := range sql.TraitsOf(query).Tables {
		if name, _ := pinot.ResolveName(source.Table, database); snapshot.Object(name) == nil {
			tables = append(tables, source)
		}
	}
	sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) {
		if slices.Contains(tables, s.From) {
			return
		}
		exprs := []sql.Expr{s.Having}
		for _, item := range s.Items {
			exprs = append(exprs, item.Expr)
		}
		for _, item := range s.OrderBy {
			exprs = append(exprs, item.Expr)
		}
		for _, e := range exprs {
			sql.Find(e, func(e sql.Expr) bool {
				if err == nil {
					err = checkEstimate(e, tables, views)
				}
				return err != nil
			})
		}
	}})
	return err
}

func checkEstimate(e sql.Expr, tables []*sql.Source, views []*catalog.Entry) error {
	kind, _ := aggregate.SketchOf(e)
	if kind == "" {
		return nil
	}
	column, plain := e.(*sql.Call).Args[0].(*sql.Column)
	if !plain || slices.ContainsFunc(tables, func(table *sql.Source) bool { return qualifies(table, column) }) {
		return nil
	}
	for _, view := range views {
		defined := definitionOf(view, column.Name.Text)
		if stored, raw := aggregate.SketchOf(defined); stored == kind && !raw {
			return fmt.Errorf("column %s of view %s holds estimates, so %v would not merge their sketches; "+
				"ask the base table for %v, or give the view a column of that function's RAW form and merge that",
				column.Name.Text, view.Name, e, defined)
		}
	}
	return nil
}

func qualifies(source *sql.Source, column *sql.Column) bool {
	last := len(column.Qualifier) - 1
	return last >= 0 && strings.EqualFold(column.Qualifier[last].Text, source.Name().Text)
}

// definitionOf gives the expression that a view shows under a name, or nil.
func definitionOf(view *catalog.Entry, name string) sql.Expr {
	definition, err := sql.ParseDefinition(view.Query)
	if err != nil {
		return nil
	}
	for _, item := range definition.Query.Items {
		if strings.EqualFold(item.Alias.Text, name) {
			return item.Expr
		}
	}
	return nil
}
