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
	plan    *Plan
	filters map[*sql.Source]sql.Expr // by the place that names an input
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

	n := &Narrowed{plan: p, filters: map[*sql.Source]sql.Expr{}}
	tracer := newTracer(source, scope)
	for _, f := range append(direct, indirect...) {
		values, err := tracer.writable(ctx, f.values)
		switch {
		case errors.Is(err, ErrUntraceable):
		case err != nil:
			return nil, err
		case len(values) <= limits.MostValues:
			n.filters[f.scan.source] = sql.Apply(sql.And, n.filters[f.scan.source], values.Fitting(f.term.Type).In(f.term.Expr()))
		}
	}
	return n, nil
}

// Query writes the query. For the single-stage engine, which runs no subquery, it must read one input.
func (n *Narrowed) Query(multiStage bool) *sql.Select {
	if !multiStage {
		query := *n.plan.query
		query.Where = sql.Apply(sql.And, query.Where, n.filters[query.From])
		return &query
	}
	return sql.Walk(n.plan.query, sql.Visitor{Table: func(mention *sql.Source, _ sql.Scope) *sql.Source {
		if n.filters[mention] == nil {
			return nil
		}
		return mention.Filtered(n.filters[mention])
	}})
}

// Reads keeps the rows of an input that the query can read. It is nil if that may be all of them.
func (n *Narrowed) Reads(input *Input) sql.Expr {
	var each []sql.Expr
	for _, s := range n.plan.scans {
		if s.input != input {
			continue
		}
		if n.filters[s.source] == nil {
			return nil
		}
		each = append(each, n.filters[s.source])
	}
	return sql.Apply(sql.Or, each...)
}
