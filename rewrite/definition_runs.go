package rewrite

import (
	"fmt"
	"slices"

	"decant/catalog"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// Each slice of a view's result is another run of its query, and a reply of an old broker
// may be of another query altogether. The queries here let a build prove what it has read.

// HashColumn is the column in which HashedSlice gives a hash of each row.
const HashColumn = catalog.HiddenPrefix + "hash"

// SlicesIndependent reports whether each row of the result follows from the input rows with its own
// key, and stays in its slice while rows are added. Otherwise two runs may disagree on which rows
// there are, as when they break a tie differently.
func (d *Definition) SlicesIndependent() bool {
	if d.single != nil {
		return true
	}
	_, written, _ := d.expand(d.parsed) // Define has done so
	traits := sql.TraitsOf(written...)
	independent := !traits.Windows && !traits.Limits && !traits.OuterJoins
	for _, query := range written {
		sql.Walk(query, sql.Visitor{
			Query: func(s *sql.Select) {
				showsKeys := s == d.parsed && !d.view.Projection
				independent = independent && (showsKeys || !summarizes(s))
			},
			Join: func(join *sql.Join) { independent = independent && join.Kind != sql.AsofJoin },
		})
	}
	return independent
}

func summarizes(s *sql.Select) bool {
	isAggregate := func(item sql.SelectItem) bool { return sql.Find(item.Expr, aggregate.Is) != nil }
	return s.GroupBy != nil || slices.ContainsFunc(s.Items, isAggregate)
}

// Ungrouped reports whether the query is for the single-stage engine, and gives either a row
// for each row of its table or one row of totals.
func (d *Definition) Ungrouped() bool {
	return d.single != nil && d.single.GroupBy == nil && !d.single.Distinct
}

// HashedSlice is the multi-stage query for a slice, with a HashColumn.
func (d *Definition) HashedSlice(time timerange.Set, slice sql.Expr, limit int, options pinot.Options) (pinot.Query, error) {
	return d.onResult(time, options, func(result *sql.Source) *sql.Select {
		items := append(d.outputs(), sql.SelectItem{Expr: d.rowHash(), Alias: sql.Quote(HashColumn)})
		return &sql.Select{Items: items, From: result, Where: slice, Limit: &limit}
	})
}

// Digest is the multi-stage query that sums up one run: its number of rows, the sum of their hashes
// and, for each of the Inexact columns, the sum of its values times their rows' hashes.
func (d *Definition) Digest(time timerange.Set, options pinot.Options) (pinot.Query, error) {
	hash := d.rowHash()
	items := []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}, {Expr: sql.Fn("SUM", hash)}}
	for _, name := range d.Inexact() {
		weighted := sql.Apply(sql.Mul, &sql.Cast{Value: sql.Col(name), Type: "DOUBLE"}, hash)
		items = append(items, sql.SelectItem{Expr: sql.Fn("SUM", weighted)})
	}
	return d.onResult(time, options, func(result *sql.Source) *sql.Select { return &sql.Select{Items: items, From: result} })
}

// Inexact lists the columns that a row's hash leaves out, since floating-point sums differ from run to run.
func (d *Definition) Inexact() (names []string) {
	for _, column := range d.view.Columns {
		if column.Type == pinot.Float || column.Type == pinot.Double {
			names = append(names, column.Name)
		}
	}
	return names
}

// rowHash has 28 bits, so that a double holds the sum for 32 million rows exactly.
func (d *Definition) rowHash() sql.Expr {
	inexact := d.Inexact()
	var text sql.Expr = sql.Str("")
	for _, column := range d.view.Columns {
		if slices.Contains(inexact, column.Name) {
			continue
		}
		value := sql.Col(column.Name)
		ifNull := sql.When{If: sql.Apply(sql.IsNull, value), Then: sql.Str("(null)")}
		text = sql.Fn("concat", text, &sql.Case{Whens: []sql.When{ifNull}, Else: &sql.Cast{Value: value, Type: "STRING"}}, sql.Str("|"))
	}
	return sql.Fn("hexDecimalToLong", sql.Fn("substr", sql.Fn("md5", sql.Fn("toUtf8", text)), sql.Int(0), sql.Int(7)))
}

// Tagged is the multi-stage query for a release that SharesPlanner. It adds a column that has the
// tag in its name. That release takes a reply's names from the plan that it ran.
func (d *Definition) Tagged(time timerange.Set, tag int64, options pinot.Options) (pinot.Query, error) {
	_, written, _ := d.expand(d.parsed)                               // Define has done so
	onlyScans := len(sql.TraitsOf(written...).Tables) == len(written) // one table, through any plain views
	for _, query := range written {
		sql.Walk(query, sql.Visitor{Query: func(s *sql.Select) { onlyScans = onlyScans && !summarizes(s) && !s.Distinct }})
	}
	// A plan that only scans drops a column that it has already, and any other hangs on a literal.
	var extra sql.Expr = sql.Col(d.view.Columns[0].Name)
	if onlyScans {
		extra = sql.Int(tag)
	}
	var items []sql.SelectItem
	for _, column := range d.view.Columns {
		items = append(items, sql.SelectItem{Expr: sql.Col(column.Name)})
	}
	items = append(items, sql.SelectItem{Expr: extra, Alias: sql.Quote(fmt.Sprint(catalog.HiddenPrefix, tag))})
	return d.onResult(time, options, func(result *sql.Source) *sql.Select { return &sql.Select{Items: items, From: result} })
}

// onResult gives a multi-stage query that selects from the view's rows for some time.
func (d *Definition) onResult(time timerange.Set, options pinot.Options, outer func(result *sql.Source) *sql.Select) (pinot.Query, error) {
	query, err := d.multiStage(nil, nil, 0, options) // for all but its SQL
	if err != nil {
		return query, err
	}
	filtered := *d.parsed
	filtered.Where = sql.Apply(sql.And, filtered.Where, d.timeFilter(time))
	rows, _, err := d.expand(&filtered)
	if err != nil {
		return query, err
	}
	query.SQL = outer(&sql.Source{Query: rows, Alias: sql.Name(catalog.HiddenPrefix + "result")}).String()
	return query, nil
}
