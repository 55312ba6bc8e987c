package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/rel/timeexpr"
)

// Scan is a read of a view that memory can answer. It names columns by their
// position, and is not safe for concurrent use.
type Scan struct {
	parts    []*held
	where    *filter
	keys     []key // those that make a group, followed by the derived ones
	grouping int   // how many make a group
	keyTypes []pinot.DataType
	reads    []read // one for each state
	uses     []use
	hashed   map[hashedKey][]merge.Hash

	// needsNulls says that only parts which keep their nulls will do. skipsNulls says that a null state has no value.
	needsNulls, skipsNulls bool
	nullCounts             []int // the columns of merge.Source.Nulls
}

// key is a column, and what is computed from its values if anything is.
type key struct {
	column  int
	compute func(pinot.Value) pinot.Value
	clock   *timeexpr.Clock // set for a function of time
	nullAs  pinot.Value     // for a plain column
}

// of gives the key for a value of its column.
func (k key) of(v pinot.Value) pinot.Value {
	if k.compute == nil {
		return orElse(v, k.nullAs)
	}
	return k.compute(v)
}

type read struct {
	columns []int
	rows    int // the column that counts the base rows behind them
	where   *filter
	total   bool        // the state is an aggregate.Total
	nullAs  pinot.Value // for the values of a key
	// collects is the type of the key whose values the state collects, if it does.
	collects pinot.DataType
}

// Into merges the rows that match into groups, and counts them.
func (s *Scan) Into(ctx context.Context, groups *merge.Groups, maxGroups int) (matched int64, err error) {
	return s.run(ctx, &cursor{Scan: s, groups: groups, maxGroups: maxGroups})
}

func (s *Scan) run(ctx context.Context, c *cursor) (matched int64, err error) {
	groups := c.groups
	if groups.KeyTypes != nil && !slices.Equal(groups.KeyTypes, s.keyTypes) {
		return 0, fmt.Errorf("keys came back as %v and as %v", groups.KeyTypes, s.keyTypes)
	}
	groups.KeyTypes = s.keyTypes
	c.values = make([]pinot.Value, len(s.keys))
	c.totals = make([][]total, len(s.reads))
	for _, part := range s.parts {
		if err := cmp.Or(ctx.Err(), c.scan(part.Part)); err != nil {
			return 0, err
		}
		matched += int64(len(c.rows))
	}
	c.handOverTotals()
	return matched, nil
}

// selection is some of a part's rows, each with the position of its group.
type selection struct {
	rows    []int32
	groupOf []int32
}

// cursor is a Scan under way. It goes through a part column by column, and reuses
// its slices from part to part.
type cursor struct {
	*Scan
	selection
	groups    *merge.Groups
	maxGroups int
	slice     *merge.Slice // nil for all groups
	totals    [][]total    // by state and group, until the scan ends

	narrowed      selection
	hashes        []merge.Hash // of the selected rows
	mostRows      int          // that a part has had selected, which the slices are charged for
	seen          []int32      // each group's position plus one, by the codes of its keys
	seenIn        *Part        // whose dictionaries those codes are from
	radixes       []int32      // the sizes of those
	values, cells []pinot.Value
}

type total struct {
	sum  float64
	seen bool
}

func (c *cursor) scan(part *Part) error {
	c.rows = c.where.rowsOf(part, c.rows)
	if len(c.rows) > c.mostRows {
		// Two selections of two slices each, the hashes, and seen.
		const bytesPerRow = 4 * (5 + slack)
		if err := c.groups.Charge(pinot.ByteSize(bytesPerRow * (len(c.rows) - c.mostRows))); err != nil {
			return err
		}
		c.mostRows = len(c.rows)
	}
	if c.slice != nil {
		c.keepSlice(part)
	}
	if len(c.rows) == 0 {
		return nil
	}
	err := cmp.Or(c.checkNullCounts(part), c.findGroups(part))
	for state := 0; state < len(c.reads) && err == nil; state++ {
		if r, selected := &c.reads[state], c.narrow(part, c.reads[state].where); r.total && part.columns[r.columns[0]].numbers != nil {
			c.addTotals(part, state, selected)
		} else {
			err = c.addStates(part, state, selected)
		}
	}
	return err
}

// findGroups looks each combination of keys up once, unless those far outnumber the rows.
func (c *cursor) findGroups(part *Part) (err error) {
	c.groupOf = append(c.groupOf[:0], make([]int32, len(c.rows))...)
	rows, groupOf := c.rows, c.groupOf
	if !c.readySeen(part) {
		for i := 0; i < len(rows) && err == nil; i++ {
			groupOf[i], err = c.findGroup(part, rows[i])
		}
		return err
	}
	if err := c.groups.Expect(min(len(c.seen), len(rows), c.maxGroups)); err != nil {
		return err
	}
	for k, key := range c.keys { // which leaves each row's combination in groupOf
		codes, size := part.columns[key.column].codes, c.radixes[k]
		for i, row := range rows {
			groupOf[i] = groupOf[i]*size + codes[row]
		}
	}
	seen := c.seen
	for i, combination := range groupOf {
		if seen[combination] == 0 {
			group, err := c.findGroup(part, rows[i])
			if err != nil {
				return err
			}
			seen[combination] = group + 1
		}
		groupOf[i] = seen[combination] - 1
	}
	return nil
}

// readySeen makes seen fit a part's dictionaries, if that is worth its while. They
// may grow meanwhile, but not by any value of the scan's parts.
func (c *cursor) readySeen(part *Part) bool {
	if c.seenIn != nil && !slices.ContainsFunc(c.keys, func(k key) bool {
		return part.columns[k.column].dictionary != c.seenIn.columns[k.column].dictionary
	}) {
		return true
	}
	c.seenIn, c.radixes = nil, c.radixes[:0]
	combinations := 1
	for _, k := range c.keys {
		size := len(part.columns[k.column].dictionary.all())
		c.radixes = append(c.radixes, int32(size))
		combinations *= size
		if combinations > slack*len(c.rows) {
			return false
		}
	}
	c.seen, c.seenIn = append(c.seen[:0], make([]int32, combinations)...), part
	return true
}

func (c *cursor) findGroup(part *Part, row int32) (int32, error) {
	for i, k := range c.keys {
		c.values[i] = k.of(part.columns[k.column].value(row))
	}
	position, err := c.groups.Find(c.values)
	if err == nil && len(c.groups.All) > c.maxGroups {
		return 0, pinot.ErrGroupsLost
	}
	return int32(position), err
}

// narrow gives the selected rows that pass a state's own filter.
func (c *cursor) narrow(part *Part, where *filter) selection {
	if where == nil {
		return c.selection
	}
	n := &c.narrowed
	n.rows, n.groupOf = where.keep(part, append(n.rows[:0], c.rows...)), n.groupOf[:0]
	for i, row := range c.rows {
		if next := len(n.groupOf); next < len(n.rows) && n.rows[next] == row {
			n.groupOf = append(n.groupOf, c.groupOf[i])
		}
	}
	return *n
}

func (c *cursor) addTotals(part *Part, state int, selected selection) {
	r := &c.reads[state]
	totals := c.totals[state]
	totals = append(totals, make([]total, len(c.groups.All)-len(totals))...)
	behind := c.behind(part, r)
	numbers := part.columns[r.columns[0]].numbers
	for i, row := range selected.rows {
		if behind[row] != 0 {
			t := &totals[selected.groupOf[i]]
			t.sum, t.seen = t.sum+numbers[row], true
		}
	}
	c.totals[state] = totals
}

func (c *cursor) handOverTotals() {
	for state, totals := range c.totals {
		for group, t := range totals {
			if t.seen {
				c.groups.All[group].States[state].(aggregate.Total).AddNumber(t.sum)
			}
		}
	}
}

func (c *cursor) addStates(part *Part, state int, selected selection) (err error) {
	r := &c.reads[state]
	behind := c.behind(part, r)
	first := &part.columns[r.columns[0]]
	for i := 0; i < len(selected.rows) && err == nil; i++ {
		switch row, into := selected.rows[i], c.groups.All[selected.groupOf[i]].States[state]; {
		case behind[row] == 0:
		case first.holdsSketches():
			err = c.groups.MergeStored(state, into, first.sketch(row))
		case r.collects != "":
			err = c.groups.Collect(into, orElse(first.value(row), r.nullAs), r.collects, int64(behind[row]))
		default:
			c.cells = c.cells[:0]
			for _, column := range r.columns {
				c.cells = append(c.cells, part.columns[column].value(row))
			}
			err = into.Add(c.cells)
		}
	}
	return err
}
