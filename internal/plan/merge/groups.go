package merge

import (
	"errors"
	"fmt"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/quirk"
	"decant/internal/reason"
	"decant/internal/sql"
)

// Group is the merged states of the rows that share their keys.
type Group struct {
	Keys   []pinot.Value // the query's keys, followed by the Program's Derived
	States []aggregate.Accumulator

	next int // the group that was last looked for after this one
}

// Rows is the number of base rows in the group.
func (g *Group) Rows() int64 { return aggregate.Counted(g.States[0]) }

// Groups collects the replies to a Program's legs. It is not safe for concurrent use.
type Groups struct {
	program  *Program
	All      []*Group
	KeyTypes []pinot.DataType // nil until a reply has had a row
	// Meter, if set, is charged for the groups and for the rows that they finish as.
	Meter pinot.Meter
	// NullsAsZeros has the groups finished as under quirk.FinishesLostNullsAsZeros.
	NullsAsZeros bool

	questions questions

	groupSize pinot.ByteSize
	credit    pinot.ByteSize   // charged, and not used yet
	grown     []pinot.ByteSize // by state

	index map[string]int
	key   []byte
	last  int

	spareGroups []Group
	spareKeys   []pinot.Value
	spareStates []aggregate.Accumulator
}

// NewGroups makes an empty collection.
func (p *Program) NewGroups() *Groups {
	return &Groups{program: p, index: map[string]int{}, groupSize: p.GroupSize(), grown: make([]pinot.ByteSize, len(p.States))}
}

// Expect makes room for about n groups, if there are none yet.
func (g *Groups) Expect(n int) error {
	if len(g.All) > 0 {
		return nil
	}
	const slotSize = 48
	if err := g.Charge(pinot.ByteSize(n * slotSize)); err != nil {
		return err
	}
	g.All = make([]*Group, 0, n)
	g.index = make(map[string]int, n)
	return nil
}

// Empty reports whether no row has been merged.
func (g *Groups) Empty() bool {
	return !slices.ContainsFunc(g.All, func(group *Group) bool { return g.program.Query.Selection || group.Rows() > 0 })
}

// HasNull reports whether any key or state is NULL.
func (g *Groups) HasNull() bool {
	return slices.ContainsFunc(g.All, func(group *Group) bool {
		return slices.ContainsFunc(group.Keys, pinot.Value.IsNull) || slices.ContainsFunc(group.States, aggregate.HoldsNull)
	})
}

// MayBeBlank reports whether the groups that a server keeps may have BYTES keys with
// no byte among them. With no ORDER BY, it keeps only as many as the LIMIT.
func (g *Groups) MayBeBlank() bool {
	if !slices.Contains(g.KeyTypes, pinot.Bytes) {
		return false
	}
	kept := len(g.All)
	q := g.program.Query
	if len(q.OrderBy) == 0 && q.Limit != nil {
		kept = min(kept, *q.Limit)
	}
	for _, group := range g.All {
		blank := true
		for i, t := range g.KeyTypes {
			blank = blank && (t != pinot.Bytes || group.Keys[i].Text() == "")
		}
		if blank {
			kept--
		}
	}
	return kept <= 0
}

// ErrPartMissing says that a reply lacks the marker of one of a view's parts.
var ErrPartMissing = errors.New("the broker did not read every part of the view")

// ErrMetNulls says that one of a Source's counts of Nulls is not zero.
var ErrMetNulls = reason.NullHandling.Errorf("some rows have nulls that the view, which was built without null handling, took for values")

// Add merges the reply to a leg, if it is complete.
func (g *Groups) Add(leg *Leg, result *pinot.Result, zone pinot.Zone) error {
	q := g.program.Query
	atLimit := result.Len() >= *leg.Select.Limit
	enoughRows := q.Selection && q.Limit != nil && result.Len() >= *q.Limit+q.Offset+leg.Parts
	if atLimit && !enoughRows {
		return pinot.ErrGroupsLost
	}
	var markers, counted int64
	for i := range result.Len() {
		row, err := result.Row(i, zone)
		if err != nil {
			return err
		}
		counted += leg.rowsIn(row)
		if leg.marker >= 0 && row[leg.marker].Int() == 1 {
			markers += leg.rowsIn(row)
		} else if err := g.addRow(leg, row, result.Table.Schema.Types); err != nil {
			return err
		}
	}
	// This catches groups that a broker drops without a word, as 0.11 does when a server's
	// keys are all empty BYTES.
	if g.program.Mode.Profile.Has(quirk.ReportsRowsScanned) && leg.countsEachRowOnce() && counted < result.DocsScanned {
		return fmt.Errorf("the reply's groups count fewer than the %d rows that were read", result.DocsScanned)
	}
	if markers != int64(leg.Parts) {
		return ErrPartMissing
	}
	return nil
}

// countsEachRowOnce reports whether the leg's counts add up to the rows that it scans.
// Filtered aggregates read some rows twice.
func (l *Leg) countsEachRowOnce() bool {
	_, counts := l.columns["COUNT(*)"]
	return counts && !slices.ContainsFunc(l.Select.Items, func(item sql.SelectItem) bool {
		call, ok := item.Expr.(*sql.Call)
		return ok && call.Filter != nil
	})
}

// rowsIn is how many of the table's rows a row of the reply stands for.
func (l *Leg) rowsIn(row []pinot.Value) int64 {
	if count, grouped := l.columns["COUNT(*)"]; grouped {
		return row[count].Int()
	}
	return 1
}

func pick[T any](row []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = row[position]
	}
	return picked
}

func (g *Groups) addRow(leg *Leg, row []pinot.Value, types []pinot.DataType) error {
	if slices.ContainsFunc(leg.nulls, func(count int) bool { return row[count].Float() > 0 }) {
		return ErrMetNulls
	}
	keyTypes := pick(types, leg.keys)
	if g.KeyTypes == nil {
		g.KeyTypes = keyTypes
	} else if !slices.Equal(g.KeyTypes, keyTypes) {
		return fmt.Errorf("keys came back as %v and as %v", g.KeyTypes, keyTypes)
	}
	position, err := g.Find(pick(row, leg.keys))
	if err != nil {
		return err
	}
	for _, read := range leg.reads {
		if row[read.rows].Int() == 0 {
			continue // with no row behind them, the cells are placeholders
		}
		if err := g.addState(leg, read, g.All[position].States[read.state], row, types); err != nil {
			return err
		}
	}
	return nil
}

// addState merges what one row of a reply has of a state.
func (g *Groups) addState(leg *Leg, read legRead, into aggregate.Accumulator, row []pinot.Value, types []pinot.DataType) (err error) {
	state := g.program.States[read.state]
	facts := state.Kind.Facts()
	cells := pick(row, read.cells)
	copies := int64(1)
	switch {
	case !read.rollup && facts.ByValue:
		into.(aggregate.Collector).Collect(cells[0], types[read.cells[0]], row[read.rows].Int())
		return nil
	case !read.rollup:
		cells, err = state.Adapt(cells)
	case facts.Opaque && !facts.IgnoresRepeats:
		copies = leg.rowsIn(row) // that many stored rows have this very state
	}
	for ; copies > 0 && err == nil; copies-- {
		err = into.Add(cells)
	}
	return err
}

// Find gives the position in All of the group with these keys, making it if need be.
func (g *Groups) Find(keys []pinot.Value) (position int, err error) {
	if len(g.All) == 0 || g.program.Query.Selection {
		return g.lookUp(keys)
	}
	// Parts are sorted alike, so a group mostly follows the one that it followed before.
	previous := g.All[g.last]
	position = previous.next
	if !slices.Equal(g.All[position].Keys, keys) {
		position, err = g.lookUp(keys)
	}
	previous.next = position
	g.last = position
	return position, err
}

func (g *Groups) lookUp(keys []pinot.Value) (int, error) {
	g.key = g.key[:0]
	for _, value := range keys[:len(g.program.Query.Keys)] {
		g.key = value.AppendKey(g.key)
	}
	if position, known := g.index[string(g.key)]; known {
		return position, nil
	}
	// The text of the keys is held twice: in the group, and in the index.
	if err := g.Charge(g.groupSize + 2*textSize(keys)); err != nil {
		return 0, err
	}
	group := &take(&g.spareGroups, 1, len(g.All))[0]
	group.Keys = take(&g.spareKeys, len(keys), len(g.All))
	group.States = take(&g.spareStates, len(g.program.States), len(g.All))
	copy(group.Keys, keys)
	for i, state := range g.program.States {
		var err error
		group.States[i], err = state.New()
		if err != nil {
			return 0, err
		}
	}
	if !g.program.Query.Selection {
		g.index[string(g.key)] = len(g.All)
	}
	g.All = append(g.All, group)
	return len(g.All) - 1, nil
}

// take cuts n items off spare. When that runs out, it allocates enough for as many
// groups again as there are, up to a point.
func take[T any](spare *[]T, n, groups int) []T {
	if len(*spare) < n {
		*spare = make([]T, n*min(groups+1, 256))
	}
	taken := (*spare)[:n:n]
	*spare = (*spare)[n:]
	return taken
}
