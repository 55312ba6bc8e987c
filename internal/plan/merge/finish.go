package merge

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/sql"
)

// Cell is an output's value, with the type that says how to write it. That is the
// column's type, unless Pinot calls the column OBJECT.
type Cell struct {
	Value pinot.Value
	Type  pinot.DataType
}

// Outputs computes one group's select list, given the types of the Program's Typed.
// Without them, arithmetic is in doubles, as in the single-stage engine.
func (g *Groups) Outputs(group *Group, types []pinot.DataType) ([]Cell, error) {
	values, err := evaluateAll(g.program.outputs, g.frame(group, types))
	if err != nil {
		return nil, err
	}
	cells := make([]Cell, len(values))
	for i, value := range values {
		want := untyped
		if types != nil {
			want = types[i]
		}
		cells[i], err = Cell(value).Fit(want)
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

func (g *Groups) frame(group *Group, types []pinot.DataType) *frame {
	return &frame{group: group, keyTypes: g.KeyTypes, types: types, questions: &g.questions, nullsAsZeros: g.NullsAsZeros}
}

// Passes applies HAVING to one group, with arithmetic in doubles as in the single-stage engine.
func (g *Groups) Passes(group *Group) (bool, error) { return g.program.passes(g.frame(group, nil)) }

func (p *Program) passes(at *frame) (bool, error) {
	if p.having == nil {
		return true, nil
	}
	verdict, err := p.having(at)
	return verdict.Value == pinot.Bool(true), err
}

// Finish gives the query's rows, given the types of the Program's Typed. The error may be ErrUnanswered.
func (g *Groups) Finish(types []pinot.DataType) ([][]Cell, error) {
	if err := g.program.checkHaving(types); err != nil {
		return nil, err
	}
	kept, err := g.keep(types)
	if err != nil {
		return nil, err
	}
	q := g.program.Query
	skipped := min(q.Offset, len(kept))
	end := len(kept)
	if q.Limit != nil {
		end = skipped + min(*q.Limit, end-skipped)
	}
	if len(q.OrderBy) > 0 && end > 0 {
		kept = first(kept, end, func(a, b ranked) int { return compareRows(q.OrderBy, a.by, b.by) })
	}
	kept = kept[skipped:end]
	if len(kept) == 0 && q.Retyped {
		return nil, errors.New("with no rows, Pinot may give an output the type of the column that it is named like")
	}
	rows := make([][]Cell, len(kept))
	var waiting error
	for i := range kept {
		rows[i], err = g.Outputs(kept[i].group, types)
		if failed(err) {
			return nil, err
		}
		waiting = cmp.Or(waiting, err)
		if err := g.Charge(rowSize(rows[i])); err != nil {
			return nil, err
		}
	}
	return rows, waiting
}

// checkHaving fails where the single-stage engine does once it has a group to test:
// on comparing a value that it has no type for.
func (p *Program) checkHaving(types []pinot.DataType) error {
	isUntyped := func(e sql.Expr) bool {
		i, typed := p.typedAt[e.String()]
		return typed && types != nil && types[i] == untyped
	}
	if test := sql.Find(p.Query.Having, func(e sql.Expr) bool {
		return rel.Predicate(e) && slices.ContainsFunc(sql.Children(e), isUntyped)
	}); test != nil {
		return fmt.Errorf("the broker may fail on %v, since it does not know the type", test)
	}
	return nil
}

type ranked struct {
	group *Group
	by    []operand
}

// keep applies HAVING and computes what ORDER BY needs.
func (g *Groups) keep(types []pinot.DataType) ([]ranked, error) {
	kept := make([]ranked, 0, len(g.All))
	tested := g.frame(nil, types)
	sorted := g.frame(nil, types)
	sorted.nullsAsZeros = false // the server sorts, and it has the nulls
	var spare []operand
	var waiting error
	for _, group := range g.All {
		tested.group = group
		sorted.group = group
		passes, err := g.program.passes(tested)
		if passes && err == nil {
			by := take(&spare, len(g.program.order), len(kept))
			err = evaluateInto(by, g.program.order, sorted)
			kept = append(kept, ranked{group, by})
		}
		if failed(err) {
			return nil, err
		}
		waiting = cmp.Or(waiting, err)
	}
	return kept, waiting
}

// first gives the n items that a stable sort would put first, in place. It sorts
// only those that may still be among them.
func first[T any](items []T, n int, compare func(a, b T) int) []T {
	best := items[:0]
	full := false
	for _, item := range items {
		if full && compare(item, best[n-1]) >= 0 {
			continue
		}
		best = append(best, item)
		if len(best) == 2*n {
			slices.SortStableFunc(best, compare)
			best = best[:n]
			full = true
		}
	}
	slices.SortStableFunc(best, compare)
	return best[:n]
}

// compareRows sorts NULL as the largest value, unless told where to put it.
func compareRows(order []sql.OrderItem, a, b []operand) int {
	for i, item := range order {
		x := a[i].Value
		y := b[i].Value
		var result int
		switch {
		case x.IsNull() != y.IsNull():
			first := item.Nulls == sql.NullsFirst || item.Nulls == sql.NullsDefault && item.Desc
			if first == x.IsNull() {
				return -1
			}
			return 1
		case x.IsNull():
		case item.Desc:
			result = y.Compare(x)
		default:
			result = x.Compare(y)
		}
		if result != 0 {
			return result
		}
	}
	return 0
}
