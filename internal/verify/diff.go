package verify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

// precision says how closely two right values of an expression agree.
type precision int

const (
	exact     precision = iota
	summed              // a bare sum or mean, which depends a little on the order of the rows
	stepped             // a function of one, which nearly always agrees, but may be rounded the other way
	unbounded           // a percentile or a variance, or a function of one
)

func precisionOf(program *merge.Program, e sql.Expr) precision {
	if !aggregate.Is(e) {
		worst := exact
		for _, child := range sql.Children(e) {
			p := precisionOf(program, child)
			if p != exact {
				worst = max(worst, p, stepped)
			}
		}
		return worst
	}
	measure, _ := aggregate.Parse(e.(*sql.Call), program.Mode) // the program was compiled from it
	switch measure.Facts().Agreement {
	case aggregate.Rounded:
		return summed
	case aggregate.Unbounded:
		return unbounded
	}
	return exact
}

// standard is what a comparison looks at, and what it lets sums differ by.
type standard struct {
	upTo     precision
	rounding float64
}

// firstLook is strict enough to find fault with a right answer, so it only starts an inquiry.
var firstLook = standard{upTo: stepped}

// diff describes a difference between two answers to a program's query, or gives nil.
// Rows may be in any order that agrees on the first sort key.
func diff(program *merge.Program, got, want *answers.Reply, by standard) error {
	if len(got.ResultTable.Rows)+len(want.ResultTable.Rows) == 0 {
		return nil // the types then depend on which segments were skipped
	}
	if err := answers.Diff(withRows(got, nil), withRows(want, nil), answers.Tolerance{}); err != nil {
		return err
	}
	q := program.Query
	types := want.ResultTable.DataSchema.ColumnDataTypes
	var keys, numbers, sortKey []column
	for i, output := range q.Outputs {
		c := column{index: i}
		p := precisionOf(program, output.Expr)
		switch {
		case p > by.upTo:
			continue
		case types[i] == string(pinot.Float): // which some Javas print with a digit too many
			c.relative = 1e-6
			c.absolute = by.rounding
		case p == summed:
			c.relative = 1e-9
			c.absolute = by.rounding
		case types[i] == string(pinot.Double):
			c.relative = 1e-9
		}
		if c.relative > 0 {
			numbers = append(numbers, c)
		} else {
			keys = append(keys, c)
		}
		if len(q.OrderBy) > 0 && sortKey == nil && q.OrderBy[0].Expr.String() == output.Expr.String() {
			sortKey = []column{c}
		}
	}
	if err := diffColumns(got, want, keys, sortRows); err != nil {
		return err
	}
	// Numbers that are nearly equal may sort either way, so each column is paired by itself.
	for _, number := range numbers {
		if err := diffColumns(got, want, append(slices.Clone(keys), number), sortRows); err != nil {
			return fmt.Errorf("in column %s: %w", want.ResultTable.DataSchema.ColumnNames[number.index], err)
		}
	}
	if err := diffColumns(got, want, sortKey, func([][]any) {}); err != nil {
		return fmt.Errorf("in the order of the rows: %w", err)
	}
	return nil
}

// column is one of a reply's, and what its values may differ by.
type column struct {
	index              int
	relative, absolute float64
}

func diffColumns(got, want *answers.Reply, columns []column, arrange func([][]any)) error {
	tolerance := answers.Tolerance{Relative: map[int]float64{}, Absolute: map[int]float64{}}
	for i, c := range columns {
		tolerance.Relative[i] = c.relative
		tolerance.Absolute[i] = c.absolute
	}
	project := func(reply *answers.Reply) *answers.Reply {
		rows := make([][]any, len(reply.ResultTable.Rows))
		for i, row := range reply.ResultTable.Rows {
			for _, c := range columns {
				rows[i] = append(rows[i], row[c.index])
			}
		}
		arrange(rows)
		return withRows(reply, rows)
	}
	return answers.Diff(project(got), project(want), tolerance)
}

func withRows(reply *answers.Reply, rows [][]any) *answers.Reply {
	with := *reply
	with.ResultTable.Rows = rows
	return &with
}

func sortRows(rows [][]any) {
	slices.SortFunc(rows, func(a, b []any) int { return slices.CompareFunc(a, b, compareCells) })
}

// compareCells puts numbers in order, and all else after them.
func compareCells(a, b any) int {
	x, aIsNumber := a.(json.Number)
	y, bIsNumber := b.(json.Number)
	switch {
	case aIsNumber && bIsNumber:
		f, _ := x.Float64()
		g, _ := y.Float64()
		return cmp.Or(cmp.Compare(f, g), cmp.Compare(x, y)) // large whole numbers share a double
	case aIsNumber:
		return -1
	case bIsNumber:
		return 1
	}
	return strings.Compare(fmt.Sprintf("%#v", a), fmt.Sprintf("%#v", b))
}
