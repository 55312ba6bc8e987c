package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Source answers questions about the inputs. An answer may have too many values, and never too few,
// except where it says otherwise. It may fail with ErrUntraceable.
type Source interface {
	// Changes gives a term's values in the rows that came or went since the view's rows were computed.
	Changes(ctx context.Context, input *Input, term Term) (Values, error)
	// Lookup gives the term to in the rows whose term from has one of some Writable values.
	Lookup(ctx context.Context, input *Input, from Term, values Values, to Term) (Values, error)
	// Kept gives those of some Writable values that a term has had, in some row or other, ever since the
	// view's rows were computed. It may give too few, and never too many.
	Kept(ctx context.Context, input *Input, term Term, values Values) (Values, error)
}

// ErrUntraceable says that a change cannot be followed to the rows that it touches, or that they are too many.
var ErrUntraceable = errors.New("the change cannot be followed")

func untraceable(why string) error { return fmt.Errorf("%w: %s", ErrUntraceable, why) }

// Scope is the rows of a view that meet all of some bounds. It has at least one.
type Scope []Bound

// Bound keeps the rows in which a key has one of some Writable values.
type Bound struct {
	Column string
	Values Values
}

// Empty reports whether no row can be in the scope.
func (s Scope) Empty() bool {
	return slices.ContainsFunc(s, func(b Bound) bool { return len(b.Values) == 0 })
}

// Batches divides the scope into some whose first bound has at most a number of values. It
// leaves out any later bound that has more, which only widens the scope.
func (s Scope) Batches(size int) []Scope {
	rest := slices.DeleteFunc(slices.Clone(s[1:]), func(b Bound) bool { return len(b.Values) > size })
	var batches []Scope
	for _, values := range s[0].Values.Batches(size) {
		batches = append(batches, append(Scope{{s[0].Column, values}}, rest...))
	}
	return batches
}

// These bound the queries that finding a scope takes.
const (
	mostBounds    = 3
	mostKeysTried = 5
)

// Scope finds a scope outside which the changes of some inputs have touched no row.
func (p *Plan) Scope(ctx context.Context, source Source, changed []*Input) (Scope, error) {
	var scope Scope
	failure := untraceable("no key of the view can be reached from it")
	tracer := newTracer(source, nil)
	tried := 0
	for _, k := range p.keys {
		t, found := p.trailOf(k, changed)
		if !found {
			continue
		}
		tried++
		values, err := tracer.writable(ctx, t)
		switch {
		case errors.Is(err, ErrUntraceable):
			failure = fmt.Errorf("column %s: %w", k.column, err)
		case err != nil:
			return nil, err
		default:
			scope = append(scope, Bound{k.column, values})
		}
		if err == nil && k.identifies || scope.Empty() || len(scope) == mostBounds || tried == mostKeysTried {
			break
		}
	}
	if scope == nil {
		return nil, failure
	}
	return scope, nil
}

// tracer follows trails, and asks its source each question once.
type tracer struct {
	source Source
	scope  Scope
	known  map[string]traced
}

type traced struct {
	values Values
	err    error
}

func newTracer(source Source, scope Scope) *tracer {
	return &tracer{source: source, scope: scope, known: map[string]traced{}}
}

// writable gives a trail's values, if they can be written into a query.
func (r *tracer) writable(ctx context.Context, t *trail) (Values, error) {
	values, err := r.values(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case values[null]:
		return nil, untraceable("it may touch the rows in which that is null")
	case !values.Writable():
		return nil, untraceable("Pinot would misread a text of it as a literal")
	}
	return values, nil
}

func (r *tracer) values(ctx context.Context, t *trail) (Values, error) {
	name := t.String()
	result, known := r.known[name]
	if !known {
		result.values, result.err = r.compute(ctx, t)
		r.known[name] = result
	}
	return result.values, result.err
}

func (r *tracer) compute(ctx context.Context, t *trail) (Values, error) {
	switch t.op {
	case changes:
		return r.source.Changes(ctx, t.scan.input, t.to)
	case scoped:
		return r.scope[slices.IndexFunc(r.scope, func(b Bound) bool { return b.Column == t.key })].Values, nil
	case refuseNull:
		return r.writable(ctx, t.of[0])
	case unmatched:
		return r.unmatched(ctx, t)
	case lookup:
		from, err := r.writable(ctx, t.of[0])
		if err != nil || len(from) == 0 {
			return nil, err
		}
		return r.source.Lookup(ctx, t.scan.input, t.from, from, t.to)
	}
	all := Values{}
	for _, operand := range t.of {
		values, err := r.values(ctx, operand)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, values)
	}
	if t.op == dropNull {
		delete(all, null)
	}
	return all, nil
}

func (r *tracer) unmatched(ctx context.Context, t *trail) (Values, error) {
	keys, err := r.values(ctx, t.of[0])
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	if t.scan != nil && keys.Writable() {
		kept, err := r.source.Kept(ctx, t.scan.input, t.from, keys)
		if err != nil || keys.within(kept) {
			return nil, err
		}
	}
	return Values{null: true}, nil
}
