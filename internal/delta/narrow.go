package delta

import (
	"context"
	"errors"
	"slices"

	"decant/internal/sql"
)

// Limits say when it pays to follow a scope's values to an input.
type Limits struct {
	// LeastRows is the size below which an input is as quick to read whole.
	LeastRows int64
	// MostValues is the longest list that is written into a query.
	MostValues int
}

// Narrowed is a view's query with filters on its inputs. It gives the view's rows in a scope, and
// may give others that mean nothing.
type Narrowed struct {
	plan   *Plan
	scope  Scope
	source Source
	lists  []list
}

// list is a filter with its values.
type list struct {
	filter
	found Values
}

// Narrow follows a scope's values to the inputs.
func (p *Plan) Narrow(ctx context.Context, source Source, scope Scope, limits Limits) (*Narrowed, error) {
	var direct, indirect []filter
	for _, k := range p.keys {
		if !slices.ContainsFunc(scope, func(b Bound) bool { return b.Column == k.column }) {
			continue
		}
		for _, f := range k.filters {
			if f.direct() {
				direct = append(direct, f)
			} else if f.scan.input.Rows >= limits.LeastRows {
				indirect = append(indirect, f)
			}
		}
	}
	indirect = slices.DeleteFunc(indirect, func(f filter) bool {
		return slices.ContainsFunc(direct, func(other filter) bool { return other.scan == f.scan })
	})

	n := &Narrowed{plan: p, scope: scope, source: source}
	tracer := newTracer(source, scope)
	for _, f := range append(direct, indirect...) {
		values, err := tracer.writable(ctx, f.values)
		switch {
		case errors.Is(err, ErrUntraceable):
		case err != nil:
			return nil, err
		case len(values) <= limits.MostValues:
			n.lists = append(n.lists, list{f, values})
		}
	}
	return n, nil
}

// Query writes the query. For the single-stage engine, which runs no subquery, it must read one input.
func (n *Narrowed) Query(multiStage bool) *sql.Select {
	filters := map[*sql.Source]sql.Expr{}
	for _, l := range n.lists {
		filters[l.scan.source] = sql.Apply(sql.And, filters[l.scan.source], l.found.Fitting(l.term.Type).In(l.term.Expr()))
	}
	if !multiStage {
		query := *n.plan.query
		query.Where = sql.Apply(sql.And, query.Where, filters[query.From])
		return &query
	}
	return sql.Walk(n.plan.query, sql.Visitor{Table: func(mention *sql.Source, _ sql.Scope) *sql.Source {
		if filters[mention] == nil {
			return nil
		}
		table := &sql.Source{Table: mention.Table, Hints: mention.Hints}
		rows := &sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: table, Where: filters[mention]}
		return &sql.Source{Query: rows, Alias: mention.Name()}
	}})
}

// Confirm comes after the query has run, and is told which inputs have taken rows since Narrow. Such
// a row may have needed a partner that a list kept out, and the result then has a row that never was
// true. If so, Confirm drops those lists and reports false, and the query must be run again.
func (n *Narrowed) Confirm(ctx context.Context, moved func(*Input) bool) (bool, error) {
	tracer := newTracer(n.source, n.scope)
	var sound []list
	for _, l := range n.lists {
		if l.values.any(func(step *trail) bool { return step.op == lookup && moved(step.scan.input) }) {
			values, err := tracer.values(ctx, l.values)
			if err != nil && !errors.Is(err, ErrUntraceable) {
				return false, err
			}
			if err != nil || !values.within(l.found) {
				continue
			}
		}
		sound = append(sound, l)
	}
	confirmed := len(sound) == len(n.lists)
	n.lists = sound
	return confirmed, nil
}
