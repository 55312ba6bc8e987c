package merge

import (
	"slices"
	"strconv"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/sql"
)

// Read says how one state is had from a source.
type Read struct {
	Cells []sql.Expr
	// Rollup says that the cells roll up stored states, and do not read plain rows.
	Rollup bool
	// Rows counts the base rows behind the cells. Where it is zero, they hold a
	// placeholder that must not be merged.
	Rows sql.Expr
	// Where narrows the source's rows for this state.
	Where sql.Expr
	// Spread, in a read of plain rows, says what to group by in the place of the Mode's ArrayKey.
	Spread aggregate.Spread
}

// Source is a table to read a Program's groups from.
type Source struct {
	Table pinot.TableName
	Where sql.Expr
	// Keys and Derived are the Program's, as this table spells them.
	Keys, Derived []sql.Expr
	// Reads has one entry for each of the Program's states.
	Reads []Read
	// Nulls are columns that count base rows with nulls. The Reads are right only if those are zero.
	Nulls []string
	// MaxValues is the most rows in the reply to a leg that reads values, where that is more than the limit on groups.
	MaxValues int
	// Marker, if set, is a column that is 1 in one extra row of each of Parts
	// parts. Those rows pass any filter but Fence, and prove that no segment was
	// skipped, which Pinot does without a word.
	Marker, Fence sql.Expr
	Parts         int
}

// FromRows reads a Program's states from the base table. With inline set, filters
// on aggregates stay FILTER clauses, so that one query sees one moment of a live
// table. Otherwise each filter gets a query, which old releases need.
func (p *Program) FromRows(table pinot.TableName, where sql.Expr, inline bool) Source {
	source := Source{Table: table, Where: where, Keys: p.Query.Keys, Derived: p.Derived}
	for _, state := range p.States {
		read := Read{Cells: state.Read(state.Arg), Rows: sql.Fn("COUNT", &sql.Star{}), Where: state.Filter, Spread: state.Spread}
		facts := state.Kind.Facts()
		if facts.ByValue && state.MultiValue && p.Mode.Profile.Has(quirk.TakesArrayForValue) {
			read.Cells[0] = aggregate.AsValues(state.Arg)
		}
		if inline && state.Filter != nil && !facts.ByValue && !facts.NeedsRows {
			for _, e := range append(read.Cells, read.Rows) {
				e.(*sql.Call).Filter = state.Filter
			}
			read.Where = nil
		}
		source.Reads = append(source.Reads, read)
	}
	return source
}

// ReadParts fences a source to some rows, which include the marker rows of a number of parts.
func (s *Source) ReadParts(marker sql.Expr, parts int, rows sql.Expr) {
	s.Marker = marker
	s.Parts = parts
	s.Fence = sql.Apply(sql.And, s.Fence, rows)
}

// Leg is one query for states, with what is needed to read its reply.
type Leg struct {
	Table  pinot.TableName
	Select *sql.Select
	Parts  int

	columns map[string]int
	marker  int
	keys    []int // the positions of the keys, followed by those of the derived ones
	reads   []legRead
	nulls   []int

	// These are set in a build's leg that reads values: what it groups by to get them, the share
	// of them that it reads, and its filter without that share.
	values    sql.Expr
	hashes    hashRange
	undivided sql.Expr
}

type legRead struct {
	state  int
	cells  []int
	rows   int
	rollup bool
}

// Legs writes the queries for a source. A reply with more than limit groups is
// taken for incomplete.
func (p *Program) Legs(source Source, limit int) []*Leg {
	if p.Query.Selection {
		return []*Leg{p.selectionLeg(source, limit)}
	}
	var legs []*Leg
	byRows := map[[3]string]*Leg{}
	for i, read := range source.Reads {
		extraKey := extraKeyOf(p.States[i], read)
		id := [3]string{sql.Canonical(read.Where), sql.Canonical(extraKey), string(read.Spread)}
		if byRows[id] == nil {
			byRows[id] = p.groupingLeg(p.spread(source, read.Spread), read.Where, extraKey, limit)
			legs = append(legs, byRows[id])
		}
		leg := byRows[id]
		leg.reads = append(leg.reads, legRead{state: i, cells: leg.add(read.Cells...), rows: leg.add(read.Rows)[0], rollup: read.Rollup})
		facts := p.States[i].Kind.Facts()
		if facts.NeedsRows && leg.Select.GroupBy == nil && source.Marker == nil {
			leg.Select.GroupBy = []sql.Expr{oneGroup}
		}
		if facts.ByValue && !read.Rollup {
			p.readValues(leg, p.States[i], extraKey, source.MaxValues)
		}
	}
	for _, column := range source.Nulls { // the first leg counts the rows, and so reads all of them
		legs[0].nulls = append(legs[0].nulls, legs[0].add(sql.Fn("SUM", sql.Col(column)))...)
	}
	return legs
}

// oneGroup is a key that all rows share. Grouping by it gives no group where no row matches.
var oneGroup = sql.Apply(sql.Mul, pinot.DocID, sql.Int(0))

// extraKeyOf gives what a read must group by besides the keys, or nil. That needs a query of its own.
// It is a state's values, or the stored states that Pinot cannot merge.
func extraKeyOf(state aggregate.State, read Read) sql.Expr {
	facts := state.Kind.Facts()
	if read.Rollup && facts.Opaque || !read.Rollup && facts.ByValue {
		return read.Cells[0]
	}
	return nil
}

// spread gives a source whose keys spread its rows in some way.
func (p *Program) spread(source Source, spread aggregate.Spread) Source {
	if spread != aggregate.EachValue {
		source.Keys = slices.Clone(source.Keys)
		source.Keys[slices.IndexFunc(source.Keys, p.Mode.ArrayKey.Is)] = p.Mode.ArrayKey.Under(spread)
	}
	return source
}

func newLeg(source Source, narrower sql.Expr, limit int) *Leg {
	leg := &Leg{Table: source.Table, Parts: source.Parts, columns: map[string]int{}, marker: -1}
	where := sql.Apply(sql.And, source.Where, narrower)
	limit += source.Parts
	leg.Select = &sql.Select{From: source.Table.Source(), Limit: &limit}
	if source.Marker != nil {
		leg.marker = leg.add(source.Marker)[0]
		if where != nil {
			where = sql.Apply(sql.Or, sql.Apply(sql.Eq, source.Marker, sql.Int(1)), where)
		}
	}
	leg.Select.Where = sql.Apply(sql.And, source.Fence, where)
	leg.keys = leg.add(source.Keys...)
	return leg
}

// groupingLeg has no HAVING and no ORDER BY, since with either of them Pinot may
// drop groups and not say so.
func (p *Program) groupingLeg(source Source, narrower, extraKey sql.Expr, limit int) *Leg {
	leg := newLeg(source, narrower, limit+1)
	if extraKey != nil {
		leg.add(extraKey)
	}
	for _, item := range leg.Select.Items {
		leg.Select.GroupBy = append(leg.Select.GroupBy, item.Expr)
	}
	leg.keys = append(leg.keys, leg.add(source.Derived...)...)
	if source.Marker != nil {
		leg.add(sql.Fn("COUNT", &sql.Star{}))
	} else if p.Mode.Nulls && leg.Select.GroupBy == nil {
		leg.add(sql.Fn("COUNT", pinot.SegmentName)) // a lone COUNT(*) lets nulls through some filters
	}
	return leg
}

// selectionLeg asks for as many rows as the answer could need from this source.
func (p *Program) selectionLeg(source Source, limit int) *Leg {
	q := p.Query
	if q.Limit != nil && *q.Limit <= limit-q.Offset {
		limit = *q.Limit + q.Offset
	} else {
		limit++
	}
	leg := newLeg(source, nil, limit)
	if source.Marker != nil {
		leg.Select.OrderBy = []sql.OrderItem{{Expr: source.Marker, Desc: true}}
	}
	for _, item := range q.OrderBy {
		item.Expr = source.Keys[p.KeyIndex(item.Expr)]
		leg.Select.OrderBy = append(leg.Select.OrderBy, item)
	}
	return leg
}

// Pad selects a state that is never read. It keeps an old broker from dropping the reply
// of a server whose only values of varying size are empty BYTES.
func (l *Leg) Pad() { l.add(sql.Fn("MINMAXRANGE", pinot.DocID)) }

// add selects expressions, each once, and gives their positions. The aliases keep
// Pinot from restructuring an aggregate of arithmetic.
func (l *Leg) add(exprs ...sql.Expr) []int {
	positions := make([]int, len(exprs))
	for i, e := range exprs {
		text := e.String()
		if _, ok := l.columns[text]; !ok {
			l.columns[text] = len(l.Select.Items)
			l.Select.Items = append(l.Select.Items, Aliased(e, len(l.Select.Items)))
		}
		positions[i] = l.columns[text]
	}
	return positions
}

// Aliased names the i-th output of a query of Decant's own.
func Aliased(e sql.Expr, i int) sql.SelectItem {
	return sql.SelectItem{Expr: e, Alias: sql.Ident{Text: "decant_" + strconv.Itoa(i)}}
}

// Options are the caller's options, with those that every query for states needs.
func (p *Program) Options(options pinot.Options) pinot.Options {
	options = options.With(pinot.OptionNullHandling, strconv.FormatBool(p.Mode.Nulls))
	if p.Mode.Nulls && p.Mode.Profile.Has(quirk.LoneServerLosesNulls) {
		options[pinot.OptionServerFinal] = "false" // or a lone server's nulls arrive as zeros
	}
	return options
}
