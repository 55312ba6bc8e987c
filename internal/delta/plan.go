// Package delta works out which rows of a view a change to its inputs can touch, and writes the
// query that gives just those. It does no I/O of its own, and computes no row: Pinot does.
//
// The argument has four steps.
//
//  1. A key is a column of the view that shows a column of an input, and that every level of the
//     query passes on: as a plain output, a key of a group, or the partition of a window.
//  2. If a row of the view comes, goes or changes, then a changed row of some input took part in it,
//     before or after. Equal join keys lead from that row to the one that the key comes from. So
//     the key's value is found by looking the changed rows' values up from input to input (rules.go).
//  3. The values that are found for some keys make a scope. It may hold rows that did not change,
//     but no changed row lies outside it. So a view is mended by replacing all its rows in the scope.
//  4. Pinot does not carry a filter across a join. So the scope's values are followed back to every
//     input, and written into the query there (narrow.go).
//
// Whatever the rules do not cover has no trail to a key, and a change to it needs a rebuild.
package delta

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// Input is a table, or a materialized view, that a definition reads.
type Input struct {
	Name    pinot.TableName
	Columns []pinot.Field
	// PrimaryKey is the one column that tells the rows apart, if there is one.
	PrimaryKey string
	Rows       int64
}

// Resolver gives what a name in a definition stands for: an input, or the query of a plain view.
// It gives the same Input each time, and neither if it does not know the name.
type Resolver func(sql.TableName) (*Input, *sql.Select)

// Plan is how a view follows its inputs. It is not changed in place.
type Plan struct {
	query *sql.Select // with its plain views and its WITH written out
	scans []*scan
	keys  []*key // the best first
	// lookedUp are read by lookUp(), which leaves no trail.
	lookedUp []*Input
}

// key is a column of the view by which its rows can be replaced.
type key struct {
	column string
	// trails lead from the changed rows of a scan to the key's values. A scan may have none.
	trails  map[*scan]*trail
	filters []filter
	// identifies says that the key is the primary key of the largest input.
	identifies bool
}

// ErrNoKey says that a view has no key.
var ErrNoKey = errors.New("no output is a whole number, a text or a time of an input that every join, group and window passes on")

// NewPlan analyses a view's query. The columns are those of its outputs that may serve as keys. An
// error says why every change needs a rebuild.
func NewPlan(query *sql.Select, columns []pinot.Field, resolve Resolver) (*Plan, error) {
	flat, err := writeOut(query, resolve)
	if err != nil {
		return nil, err
	}
	b, err := newBinder(flat, resolve)
	if err != nil {
		return nil, err
	}
	p := &Plan{query: flat, scans: b.scans}
	for _, name := range sql.TraitsOf(flat).Lookups {
		input, _ := resolve(name)
		if input == nil {
			return nil, fmt.Errorf("%v is not known as a table", name)
		}
		p.lookedUp = append(p.lookedUp, input)
	}
	root := b.query(flat)
	for _, field := range columns {
		output, found := find(root.outputs(), field.Name)
		if found && output.kind() == kindOf(field) {
			p.addKey(field.Name, root, output)
		}
	}
	if len(p.keys) == 0 {
		return nil, ErrNoKey
	}
	for _, breaker := range tieBreakers(flat) {
		p.keys = slices.DeleteFunc(p.keys, func(k *key) bool { return k.partsTies(breaker) })
	}
	if len(p.keys) == 0 {
		return nil, ErrTies
	}
	slices.SortStableFunc(p.keys, func(a, b *key) int { return slices.Compare(b.merits(), a.merits()) })
	return p, nil
}

func (p *Plan) addKey(name string, root node, output ref) {
	k := &key{column: name, trails: map[*scan]*trail{}, filters: narrow(root, output, scopeOf(name))}
	for _, s := range p.scans {
		if t := dirty(root, s, output); t != nil {
			k.trails[s] = t
		}
	}
	largest := slices.MaxFunc(p.scans, func(a, b *scan) int { return cmp.Compare(a.input.Rows, b.input.Rows) })
	k.identifies = slices.ContainsFunc(k.filters, func(f filter) bool {
		return f.direct() && f.scan.input == largest.input && f.term.Column == largest.input.PrimaryKey && f.term.Unit == ""
	})
	if len(k.filters) > 0 && len(k.trails) > 0 {
		p.keys = append(p.keys, k)
	}
}

// merits rank a key, the weightiest first: it follows many inputs, no join pads it with nulls,
// and it picks few rows of a large input.
func (k *key) merits() []int64 {
	var unpadded, identifies, rows int64 = 1, 0, 0
	for _, t := range k.trails {
		if t.any(func(step *trail) bool { return step.op == unmatched }) {
			unpadded = 0
		}
	}
	if k.identifies {
		identifies = 1
	}
	for _, f := range k.filters {
		if f.direct() {
			rows = max(rows, f.scan.input.Rows)
		}
	}
	return []int64{int64(len(k.trails)), unpadded, identifies, rows}
}

// Keys names the best of the view's keys, which together tell its rows apart as well as keys can.
func (p *Plan) Keys() (names []string) {
	for _, k := range p.keys {
		names = append(names, k.column)
		if k.identifies || len(names) == mostBounds {
			break
		}
	}
	return names
}

// KeyedByItsTable reports whether the view reads one table once, and its best key is that table's primary key.
func (p *Plan) KeyedByItsTable() bool { return len(p.scans) == 1 && p.keys[0].identifies }

// Output gives what the outermost SELECT shows in a column.
func (p *Plan) Output(column string) sql.Expr { return p.query.Resolve(sql.Col(column)) }

// ShowsAsItIs reports whether a column's name, wherever the query uses it, can only mean the column of an input that has that name.
func (p *Plan) ShowsAsItIs(name string) bool {
	same := func(other sql.Ident) bool { return strings.EqualFold(other.Text, name) }
	renamed := func(item sql.SelectItem) bool {
		column, plain := item.Expr.(*sql.Column)
		return same(item.Alias) && (!plain || !same(column.Name))
	}
	shows := true
	sql.Walk(p.query, sql.Visitor{Query: func(s *sql.Select) {
		listed := slices.ContainsFunc(s.Relations(), func(r sql.Relation) bool { return r.Columns != nil })
		shows = shows && s.Set == nil && !listed && !slices.ContainsFunc(s.Items, renamed)
	}})
	return shows
}

// Terms lists, in a fixed order, all that a Source may be asked for the Changes of, or for the Kept values of.
func (p *Plan) Terms(input *Input) []Term {
	terms := map[Term]bool{}
	for _, k := range p.keys {
		for _, t := range k.trails {
			for step := range t.steps {
				switch {
				case step.scan == nil || step.scan.input != input:
				case step.op == changes:
					terms[step.to] = true
				case step.op == unmatched:
					terms[step.from] = true
				}
			}
		}
	}
	return slices.SortedFunc(maps.Keys(terms), func(a, b Term) int { return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Unit, b.Unit)) })
}

// Route is how the changes of one input reach a key of the view.
type Route struct {
	Key string
	// Through are the other inputs in which values are looked up on the way.
	Through []pinot.TableName
	// Padded says that an outer join may give the key a null, whose rows only a rebuild finds.
	Padded bool
}

// RouteOf describes the best way in which an input's changes are followed, if there is one.
func (p *Plan) RouteOf(input *Input) (route Route, found bool) {
	for _, k := range p.keys {
		t, found := p.trailOf(k, []*Input{input})
		if !found {
			continue
		}
		route.Key = k.column
		for step := range t.steps {
			route.Padded = route.Padded || step.op == unmatched
			if step.op == lookup && step.scan.input != input && !slices.Contains(route.Through, step.scan.input.Name) {
				route.Through = append(route.Through, step.scan.input.Name)
			}
		}
		return route, true
	}
	return route, false
}

// trailOf leads from the changes of some inputs to a key, wherever the query names them.
func (p *Plan) trailOf(k *key, changed []*Input) (all *trail, found bool) {
	for _, input := range changed {
		if slices.Contains(p.lookedUp, input) {
			return nil, false
		}
	}
	all = &trail{op: union}
	for _, s := range p.scans {
		if !slices.Contains(changed, s.input) {
			continue
		}
		if k.trails[s] == nil {
			return nil, false
		}
		all.of = append(all.of, k.trails[s])
	}
	return all, true
}
