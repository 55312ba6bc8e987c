package build

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"

	"decant/catalog"
	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A view's edition and an OFFLINE table keep no old versions of their rows. The earlier edition's parts
// are still there for a while, and a small table's rows are remembered. Comparing those with the
// present rows shows what changed, also when a rebuild or an upload has rewritten them all.

// rowSet is some rows of an input. Of each it keeps a digest, and the terms by which its change is followed.
type rowSet struct {
	terms []delta.Term
	rows  map[rowDigest]countedRow
}

type rowDigest [16]byte

type countedRow struct {
	values []pinot.Value // one for each term
	count  int
}

// difference is the rows that an input has lost and gained.
type difference struct {
	after      *rowSet
	gone, come []countedRow
}

func differenceOf(before, after *rowSet) *difference {
	return &difference{after: after, gone: before.beyond(after), come: after.beyond(before)}
}

// beyond lists the rows that the set has more often than another.
func (s *rowSet) beyond(other *rowSet) (rows []countedRow) {
	for digest, row := range s.rows {
		if row.count > other.rows[digest].count {
			rows = append(rows, row)
		}
	}
	return rows
}

func (d *difference) any() bool { return len(d.gone)+len(d.come) > 0 }

// values gives a term's values in the rows that are gone, or in those that have come.
func (d *difference) values(rows []countedRow, term delta.Term) delta.Values {
	position := slices.Index(d.after.terms, term)
	values := delta.Values{}
	for _, row := range rows {
		values.Add(row.values[position])
	}
	return values
}

// readRows reads an input as a snapshot has it, and fails unless it has a number of rows.
func (c *changes) readRows(ctx context.Context, in *input, snapshot *catalog.Snapshot, count int64) (*rowSet, error) {
	set := &rowSet{terms: c.track.plan.Terms(&in.Input), rows: map[rowDigest]countedRow{}}
	if count == 0 {
		return set, nil
	}
	if count > mostValues || !in.singleValued() {
		return nil, needsRebuild("more than %d rows were rewritten, or they have arrays", mostValues)
	}
	query := &sql.Select{From: in.Name.Source()}
	for _, term := range set.terms {
		query.Items = append(query.Items, sql.SelectItem{Expr: term.Expr()})
	}
	for _, field := range in.Columns {
		query.Items = append(query.Items, sql.SelectItem{Expr: delta.Term{Column: field.Name, Type: field.Type}.Expr()})
		// With no null handling a null reads as the column's default, and IS NULL still tells them apart.
		query.Items = append(query.Items, sql.SelectItem{Expr: sql.Apply(sql.IsNull, sql.Col(field.Name))})
	}
	rows, err := c.ask(ctx, in, snapshot, query, c.source.options)
	if err != nil {
		return nil, err
	}
	if int64(len(rows)) != count {
		return nil, needsRebuild("the broker returns %d of %d rows", len(rows), count)
	}
	var text []byte
	for _, row := range rows {
		text = text[:0]
		for _, value := range row {
			text = value.AppendKey(text)
		}
		sum := sha256.Sum256(text)
		digest := rowDigest(sum[:len(rowDigest{})])
		set.rows[digest] = countedRow{slices.Clone(row[:len(set.terms)]), set.rows[digest].count + 1}
	}
	return set, nil
}

// singleValued reports whether all of the input's columns can be read as single values.
func (in *input) singleValued() bool {
	maps := in.table != nil && len(in.table.Table.Schema.Maps) > 0
	return !maps && !slices.ContainsFunc(in.Columns, pinot.Field.MultiValue)
}

// compareEditions reads only the rows that one of two editions of a view has and the other lacks.
func (c *changes) compareEditions(ctx context.Context, in *input, last []catalog.Part) (differs bool, err error) {
	now := in.view.Parts()
	if slices.Equal(last, now) {
		return false, nil
	}
	if _, followed := c.track.plan.RouteOf(&in.Input); !followed {
		return true, nil
	}
	gone, come, err := partsApart(last, now)
	if err != nil {
		return false, err
	}
	before, err := c.readParts(ctx, in, gone)
	if err != nil {
		return false, err
	}
	after, err := c.readParts(ctx, in, come)
	if err != nil {
		return false, err
	}
	c.diffs[&in.Input] = differenceOf(before, after)
	return c.diffs[&in.Input].any(), nil
}

// partsApart gives parts that show the rows which only the first of two editions has, and those which only the second has.
func partsApart(last, now []catalog.Part) (gone, come []catalog.Part, err error) {
	unmatched := make(map[string]catalog.Part, len(last))
	for _, part := range last {
		unmatched[part.Name] = part
	}
	for _, part := range now {
		earlier, known := unmatched[part.Name]
		delete(unmatched, part.Name)
		switch {
		case !known:
			come = append(come, part)
		case earlier.Removed != part.Removed:
			removed, err := part.RemovedSince(earlier)
			if err != nil {
				return nil, nil, err
			}
			gone = append(gone, removed)
		}
	}
	for _, part := range unmatched {
		gone = append(gone, part)
	}
	return gone, come, nil
}

func (c *changes) readParts(ctx context.Context, in *input, parts []catalog.Part) (*rowSet, error) {
	if slices.ContainsFunc(parts, func(part catalog.Part) bool { return part.Twins > 0 }) {
		return nil, needsRebuild("it has groups whose keys differ only by a null")
	}
	some := &catalog.Entry{View: in.view.AsShown(), Buckets: []*catalog.Bucket{{Parts: parts}}, LastPass: 1}
	return c.readRows(ctx, in, c.track.status.Inputs.Snapshot.With(some), some.Edition().Rows())
}

func (c *changes) readTable(ctx context.Context, in *input) (*rowSet, error) {
	return c.readRows(ctx, in, c.track.status.Inputs.Snapshot, in.Rows)
}

// memory holds the rows of a view's small OFFLINE tables. It is lost at a restart, and the next replaced segment then costs a rebuild.
type memory struct {
	tables sync.Map // from a table's name to its rememberedTable
}

type rememberedTable struct {
	meaning catalog.Hash
	sealed  catalog.Hashes
	rows    *rowSet
}

// remembers reports whether an input is a table whose rows are to be remembered.
func (t *Track) remembers(in *input) bool {
	if in.table == nil || in.table.Table.Has(pinot.Realtime) || in.table.Table.Upsert() {
		return false
	}
	_, followed := t.plan.RouteOf(&in.Input)
	return followed && in.singleValued() && in.Rows <= min(MostRememberedRows, int64(t.settings.MaxLimit-1))
}

// rowsOf gives a table's rows at a cursor, or nil.
func (m *memory) rowsOf(track *Track, in *input, at catalog.TableCursor) *rowSet {
	stored, _ := m.tables.Load(in.Name)
	table, known := stored.(rememberedTable)
	if !known || table.meaning != track.Cursor.Meaning || !slices.Equal(table.sealed, at.Sealed) ||
		!slices.Equal(table.rows.terms, track.plan.Terms(&in.Input)) {
		return nil
	}
	return table.rows
}

func (m *memory) keep(track *Track, in *input, rows *rowSet) {
	m.tables.Store(in.Name, rememberedTable{track.Cursor.Meaning, track.Cursor.Tables[in.Name].Sealed, rows})
}

// Remember reads the small OFFLINE tables of a view whose edition is at a track's cursor, unless their rows are known.
func (b *Builder) Remember(ctx context.Context, track *Track) error {
	for _, in := range track.plan.inputs {
		if !track.remembers(in) || b.memory.rowsOf(track, in, track.Cursor.Tables[in.Name]) != nil {
			continue
		}
		err := b.attempt(ctx, track.status, nil, nil, nil, func(ctx context.Context, a *attempt) error {
			rows, err := b.readExactly(ctx, a, track, in)
			if err == nil {
				b.memory.keep(track, in, rows)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readExactly gives the rows that a table has at a track's cursor.
func (b *Builder) readExactly(ctx context.Context, a *attempt, track *Track, in *input) (*rowSet, error) {
	if _, err := b.loads.awaitSegments(ctx, a.status, in.table, in.table.Sealed); err != nil {
		return nil, err
	}
	seen := newWitness(track, a.source, in.table)
	if err := seen.look(ctx, false); err != nil {
		return nil, err
	}
	rows, err := newChanges(track, a.source).readTable(ctx, in)
	if err != nil {
		return nil, err
	}
	return rows, seen.checkContinued(ctx, b.monitor, in.table)
}
