package sql

import (
	"slices"
	"strings"
)

// Visitor is told of every part of a query, at any depth, in the order of the text. Any
// of its functions may be nil.
type Visitor struct {
	Query func(*Select)
	Join  func(*Join)
	Expr  func(Expr)
	// Table is told of each name in a FROM, those that WITH defines included. It may give
	// a source to put in the name's place, which is not visited.
	Table func(*Source, Scope) *Source
}

// Scope is the names that WITH defines at some place. It is valid only during the call that is given it.
type Scope struct {
	spellings map[string][]string // by lower-case name
}

// Hides reports whether WITH has defined a name, in any case.
func (s Scope) Hides(table TableName) bool {
	return table.Database.Text == "" && len(s.spellings[strings.ToLower(table.Name.Text)]) > 0
}

// Recased reports whether WITH has defined a name only in another case. Where case
// counts, it names a table.
func (s Scope) Recased(table TableName) bool {
	return s.Hides(table) && !slices.Contains(s.spellings[strings.ToLower(table.Name.Text)], table.Name.Text)
}

// Empty reports whether WITH has defined nothing.
func (s Scope) Empty() bool { return len(s.spellings) == 0 }

func (s Scope) define(name string) {
	key := strings.ToLower(name)
	s.spellings[key] = append(s.spellings[key], name)
}

func (s Scope) forget(name string) {
	key := strings.ToLower(name)
	earlier := len(s.spellings[key]) - 1
	if earlier > 0 {
		s.spellings[key] = s.spellings[key][:earlier]
	} else {
		delete(s.spellings, key)
	}
}

// Walk visits a query, and gives a copy of it with the visitor's sources in their places.
func Walk(s *Select, visitor Visitor) *Select {
	w := walker{Visitor: visitor, scope: Scope{spellings: map[string][]string{}}}
	return w.query(s)
}

// tooHigh reports whether a tree has more than maxFullDepth levels. It looks no deeper.
func tooHigh(s *Select) bool {
	w := walker{scope: Scope{spellings: map[string][]string{}}, measuring: true}
	w.query(s)
	return w.cutShort
}

type walker struct {
	Visitor
	scope Scope

	depth     int
	measuring bool // stop at maxFullDepth
	cutShort  bool
}

// descend goes a level down, or reports that it may not. The caller comes back up either way.
func (w *walker) descend() bool {
	w.depth++
	w.cutShort = w.cutShort || w.measuring && w.depth > maxFullDepth
	return !w.cutShort
}

func (w *walker) ascend() { w.depth-- }

func (w *walker) query(s *Select) *Select {
	defer w.ascend()
	if !w.descend() || s == nil {
		return s
	}
	if w.Query != nil {
		w.Query(s)
	}
	out := *s
	out.With = mapAll(s.With, w.commonTable)
	if s.Set != nil {
		out.Set = &SetOperation{Op: s.Set.Op, All: s.Set.All, Operands: mapAll(s.Set.Operands, w.query)}
	}
	out.Values = mapAll(s.Values, func(row []Expr) []Expr { return mapAll(row, w.expr) })
	out.Nested = w.query(s.Nested)
	out.Items = mapAll(s.Items, w.item)
	out.From = w.source(s.From)
	out.Where = w.expr(s.Where)
	out.GroupBy = mapAll(s.GroupBy, w.expr)
	out.Having = w.expr(s.Having)
	out.Windows = mapAll(s.Windows, func(named NamedWindow) NamedWindow {
		return NamedWindow{Name: named.Name, Window: mapWindow(named.Window, w.expr)}
	})
	out.Qualify = w.expr(s.Qualify)
	out.OrderBy = mapOrder(s.OrderBy, w.expr)
	for _, table := range slices.Backward(s.With) {
		w.scope.forget(table.Name.Text)
	}
	return &out
}

// commonTable defines a name only after its own query, since Pinot runs no recursive one.
func (w *walker) commonTable(table CommonTable) CommonTable {
	table.Query = w.query(table.Query)
	w.scope.define(table.Name.Text)
	return table
}

func (w *walker) item(item SelectItem) SelectItem {
	return SelectItem{Expr: w.expr(item.Expr), Alias: item.Alias}
}

func (w *walker) source(s *Source) *Source {
	defer w.ascend()
	if !w.descend() || s == nil {
		return s
	}
	out := *s
	switch {
	case s.Query != nil:
		out.Query = w.query(s.Query)
	case s.Join != nil:
		out.Join = w.join(*s.Join)
	case s.Unnest != nil:
		out.Unnest = &Unnest{Arrays: mapAll(s.Unnest.Arrays, w.expr), Ordinality: s.Unnest.Ordinality}
	case s.Pivot != nil:
		out.Pivot = w.pivot(*s.Pivot)
	case w.Table != nil:
		replacement := w.Table(s, w.scope)
		if replacement != nil {
			return replacement
		}
	}
	return &out
}

func (w *walker) join(j Join) *Join {
	if w.Join != nil {
		w.Join(&j)
	}
	j.Left = w.source(j.Left)
	j.Right = w.source(j.Right)
	j.Match = w.expr(j.Match)
	j.On = w.expr(j.On)
	return &j
}

func (w *walker) pivot(v Pivot) *Pivot {
	v.Input = w.source(v.Input)
	v.Measures = mapAll(v.Measures, w.item)
	v.Axis = w.expr(v.Axis)
	v.Cases = mapAll(v.Cases, func(c PivotCase) PivotCase { return PivotCase{Value: w.expr(c.Value), Label: w.expr(c.Label)} })
	return &v
}

func (w *walker) expr(e Expr) Expr {
	defer w.ascend()
	if !w.descend() || e == nil {
		return e
	}
	if w.Expr != nil {
		w.Expr(e)
	}
	if sub, ok := e.(*Subquery); ok {
		return &Subquery{Query: w.query(sub.Query)}
	}
	return MapChildren(e, w.expr)
}
