// Package merge combines the states that several queries return into one set of
// groups, and then does what Pinot's broker would: it finishes the aggregates and
// applies the select expressions, HAVING, ORDER BY and LIMIT.
//
// It holds no rules about types. Pinot is asked for the type of each expression,
// and a value that does not fit, or whose handling in Pinot is in doubt, is an
// error, so that the caller can run the original query instead.
package merge

import (
	"slices"

	"decant/internal/aggregate"
	"decant/internal/reason"
	"decant/internal/rel"
	"decant/internal/sql"
)

// Program is a query, taken apart for merging.
type Program struct {
	Query *rel.Block
	Mode  aggregate.Mode
	// Derived are expressions of the keys. Pinot computes them beside the keys.
	Derived  []sql.Expr
	Measures []*aggregate.Measure
	// States are what the measures need, with the count of rows for each filter.
	// The first counts all of a group's rows.
	States []aggregate.State
	// Typed are the expressions whose types Finish needs: the outputs, then the rest.
	Typed []sql.Expr
	// Delegates says that the broker computes some function of the groups.
	Delegates bool

	keys               *rel.Index
	typedAt, derivedAt positions
	stateIndex         map[string]int
	outputs            []evaluator
	having             evaluator
	order              []evaluator
}

// Compile takes a query apart. Its errors are reasons.
func Compile(q *rel.Block, mode aggregate.Mode) (*Program, error) {
	p := &Program{Query: q, Mode: mode, keys: rel.NewIndex(q.Keys), typedAt: positions{}, derivedAt: positions{}, stateIndex: map[string]int{}}
	p.addState(aggregate.State{Kind: aggregate.Rows})
	p.Typed = make([]sql.Expr, len(q.Outputs))
	for i, output := range slices.Backward(q.Outputs) { // so that the first of equal outputs is found
		p.Typed[i] = output.Expr
		p.typedAt[output.Expr.String()] = i
	}
	shown, err := p.compileAll(q.Shown())
	if err != nil {
		return nil, err
	}
	p.outputs = shown[:len(q.Outputs)]
	p.order = shown[len(q.Outputs):]
	if q.Having != nil {
		p.having, err = p.compile(q.Having)
	}
	if err != nil {
		return nil, err
	}
	for _, state := range mode.Spare {
		p.addState(state)
	}
	p.addSpreads()
	return p, p.checkArrays()
}

// KeyIndex finds an expression among the query's keys, in any spelling, or gives -1.
func (p *Program) KeyIndex(e sql.Expr) int { return p.keys.Of(e) }

// StateIndex finds a state in States.
func (p *Program) StateIndex(state aggregate.State) (int, bool) {
	i, ok := p.stateIndex[state.Key()]
	return i, ok
}

func (p *Program) addState(state aggregate.State) int {
	key := state.Key()
	if _, ok := p.stateIndex[key]; !ok {
		p.stateIndex[key] = len(p.States)
		p.States = append(p.States, state)
	}
	return p.stateIndex[key]
}

func (p *Program) compileAll(exprs []sql.Expr) ([]evaluator, error) {
	compiled := make([]evaluator, len(exprs))
	for i, e := range exprs {
		var err error
		compiled[i], err = p.compile(e)
		if err != nil {
			return nil, err
		}
	}
	return compiled, nil
}

func (p *Program) compile(e sql.Expr) (evaluator, error) {
	if literal, ok := e.(*sql.Literal); ok {
		return constant(literal)
	}
	i := p.KeyIndex(e)
	if i >= 0 {
		return keyAt(i), nil
	}
	constant := rel.Constant(e)
	aggregates := sql.Find(e, aggregate.Is) != nil
	if !constant && !aggregates && !rel.Predicate(e) {
		return p.derive(e)
	}
	var value evaluator
	var err error
	if aggregate.Is(e) {
		value, err = p.measure(e.(*sql.Call))
	} else {
		value, err = p.compute(e)
	}
	if err != nil || rel.Predicate(e) {
		return value, err
	}
	return typed(value, p.typedAt.appendNew(&p.Typed, e), e), nil
}

// positions finds expressions in a list by their text. That is not the canonical text,
// since an operator and its function may differ in type.
type positions map[string]int

// appendNew gives the position of e in the list, which gains e if it lacks it.
func (known positions) appendNew(list *[]sql.Expr, e sql.Expr) int {
	text := e.String()
	if _, ok := known[text]; !ok {
		known[text] = len(*list)
		*list = append(*list, e)
	}
	return known[text]
}

func (p *Program) derive(e sql.Expr) (evaluator, error) {
	rest := sql.Replace(e, func(e sql.Expr) sql.Expr {
		if p.KeyIndex(e) >= 0 {
			return sql.Int(0)
		}
		return nil
	})
	columns := rel.Columns(rest)
	if len(columns) > 0 {
		return nil, reason.UnsupportedQuery.Errorf("column %s must be in GROUP BY or inside an aggregate", columns[0])
	}
	return keyAt(len(p.Query.Keys) + p.derivedAt.appendNew(&p.Derived, e)), nil
}

func (p *Program) measure(call *sql.Call) (evaluator, error) {
	m, err := aggregate.Parse(call, p.Mode)
	if err != nil {
		return nil, err
	}
	p.Measures = append(p.Measures, m)
	indexes := make([]int, len(m.States))
	for i, state := range m.States {
		p.addState(state.Rows())
		indexes[i] = p.addState(state)
	}
	return func(at *frame) (operand, error) {
		at.states = at.states[:0]
		for _, index := range indexes {
			at.states = append(at.states, at.group.States[index])
		}
		value, err := m.Finish(at.states)
		return at.read(value, m.Type()), err
	}, nil
}
