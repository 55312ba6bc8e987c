package build

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"decant/internal/delta"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// A patch recomputes some rows and leaves the others, so it must read its inputs exactly as of the cursor.
// Of a stream with no upserts, those are the rows that the cursor covers. Of an upsert table, they are the covered
// records that still count, and those that a later record has superseded.

// asOf finds the rows that a track's streams had at its cursor.
type asOf struct {
	track  *Track
	source *source
}

// pin takes each table's rows that pass its filter, or all of them if that is nil. The error may be ErrRebuild.
func (a asOf) pin(ctx context.Context, filterOf func(*delta.Input) sql.Expr) (*pins, error) {
	p := newPins()
	for _, in := range a.track.plan.inputs {
		if in.table == nil || !needsPin(in.table.Table) {
			continue
		}
		p.filters[in.Name] = a.covered(in)
		for segment, count := range a.track.Cursor.Tables[in.Name].Consumed {
			if count > 0 {
				p.open[in.Name] = append(p.open[in.Name], segment)
			}
		}
		if !in.table.Table.Upsert() {
			continue
		}
		positions, err := a.counting(ctx, in, filterOf(&in.Input))
		if err != nil {
			return nil, err
		}
		p.filters[in.Name] = positions.Filter()
	}
	return p, nil
}

func (a asOf) covered(in *input) sql.Expr {
	return in.table.Covered(a.track.Cursor.Tables[in.Name])
}

// counting finds the records of an upsert table that counted at the cursor. It may give some that fail the filter.
func (a asOf) counting(ctx context.Context, in *input, filter sql.Expr) (pinot.Positions, error) {
	segments := len(in.table.Sealed) + len(in.table.Consuming)
	if segments > a.track.settings.MaxLimit {
		return nil, needsRebuild("%s has more segments than a reply has rows", in.Name)
	}
	positions, err := a.source.broker.Positions(ctx, in.Name, sql.Apply(sql.And, a.covered(in), filter), max(segments, 1), onOneReplica(a.source.options))
	a.source.noteRead()
	if err != nil || !in.table.Streams() {
		return positions, err
	}
	// This comes second, so that it finds every key whose record the first query has missed.
	keys, err := a.keysPastCursor(ctx, in)
	if err != nil || len(keys) == 0 {
		return positions, err
	}
	versions, err := a.versionsAtCursor(ctx, in, keys)
	for _, v := range versions {
		if !v.deletes {
			positions.Add(v.segment, v.doc)
		}
	}
	return positions, err
}

// primaryKey is the values of a record's primary key columns.
type primaryKey []pinot.Value

func (k primaryKey) identity() string {
	var text []byte
	for _, value := range k {
		text = value.AppendKey(text)
	}
	return string(text)
}

// keyTerms read the columns of an upsert table's primary key.
func (in *input) keyTerms() (terms []delta.Term) {
	for _, name := range in.table.Table.Schema.PrimaryKey {
		field, _ := in.field(name)
		term, _ := delta.TermOf(field)
		terms = append(terms, term)
	}
	return terms
}

// byKey starts a query that groups an upsert table's records by their primary keys.
func (in *input) byKey(where sql.Expr) *sql.Select {
	query := &sql.Select{From: in.Name.Source(), Where: where}
	for _, term := range in.keyTerms() {
		query.Items = append(query.Items, sql.SelectItem{Expr: term.Expr()})
		query.GroupBy = append(query.GroupBy, term.Expr())
	}
	return query
}

// keysPastCursor lists the keys that have a record which the cursor does not cover.
func (a asOf) keysPastCursor(ctx context.Context, in *input) (keys []primaryKey, err error) {
	rows, err := a.ask(ctx, in, in.byKey(in.table.Beyond(a.track.Cursor.Tables[in.Name])))
	for _, row := range rows {
		keys = append(keys, row)
	}
	return keys, err
}

// version is the record of a key that wins among those in one segment.
type version struct {
	segment string
	doc     uint32
	rank    int64 // its comparison value
	deletes bool
}

// supersedes follows Pinot: the greater comparison value wins, and of two equal ones the later record.
func (v version) supersedes(other version) bool {
	_, sequence, _ := pinot.StreamPlace(v.segment)
	_, otherSequence, _ := pinot.StreamPlace(other.segment)
	return cmp.Or(cmp.Compare(v.rank, other.rank), cmp.Compare(sequence, otherSequence)) > 0
}

// versionsAtCursor finds the record that won for each of some keys, among those that the cursor covers.
func (a asOf) versionsAtCursor(ctx context.Context, in *input, keys []primaryKey) (map[string]version, error) {
	among := in.amongKeys(keys)
	if among == nil {
		return nil, needsRebuild("the primary keys of the new records of %s cannot be looked up", in.Name)
	}
	query := in.byKey(sql.Apply(sql.And, among, a.covered(in)))
	width := len(query.Items)
	query.GroupBy = append(query.GroupBy, pinot.SegmentName)
	query.Items = append(query.Items, in.versionItems()...)
	rows, err := a.ask(ctx, in, query)
	if err != nil {
		return nil, err
	}
	wanted := map[string]bool{}
	for _, key := range keys {
		wanted[key.identity()] = true
	}
	winners := map[string]version{}
	for _, row := range rows {
		key, v := primaryKey(row[:width]).identity(), versionOf(row[width:])
		if winner, known := winners[key]; wanted[key] && (!known || v.supersedes(winner)) {
			winners[key] = v
		}
	}
	return winners, nil
}

// amongKeys keeps at least the records of some keys. It is nil if none of their columns can be written into a query.
func (in *input) amongKeys(keys []primaryKey) (filter sql.Expr) {
	for i, name := range in.table.Table.Schema.PrimaryKey {
		values := delta.Values{}
		for _, key := range keys {
			values.Add(key[i])
		}
		field, _ := in.field(name)
		if term, tracked := delta.TermOf(field); tracked && values.Writable() {
			filter = sql.Apply(sql.And, filter, values.In(term.Expr()))
		}
	}
	return filter
}

// versionItems give what versionOf reads. Records that are not compared by one number or time are taken to come in order.
func (in *input) versionItems() []sql.SelectItem {
	var rank, deletes sql.Expr = sql.Int(0), sql.Str("false")
	field, _ := in.field(in.table.Table.ComparisonColumn())
	if field.Type.Numeric() || field.Type == pinot.Timestamp {
		rank = sql.Col(field.Name)
	}
	if name := in.table.Table.DeleteColumn(); name != "" {
		deletes = sql.Col(name)
	}
	ofWinner := func(e sql.Expr, kind string) sql.SelectItem {
		return sql.SelectItem{Expr: sql.Fn("LASTWITHTIME", e, rank, sql.Str(kind))}
	}
	return []sql.SelectItem{{Expr: pinot.SegmentName}, ofWinner(pinot.DocID, "INT"), ofWinner(rank, "LONG"), ofWinner(deletes, "STRING")}
}

func versionOf(row []pinot.Value) version {
	deletes := slices.Contains([]string{"true", "1", "1.0"}, strings.ToLower(row[3].Text()))
	return version{segment: row[0].Text(), doc: uint32(row[1].Int()), rank: row[2].Int(), deletes: deletes}
}

// ask gives all the groups of a query of an upsert table's records, the superseded ones included.
func (a asOf) ask(ctx context.Context, in *input, query *sql.Select) ([][]pinot.Value, error) {
	limit := min(mostValues, a.track.settings.MaxLimit-1)
	query.Limit = new(limit + 1)
	options := withAllVersions(a.source.options).With(pinot.OptionNullHandling, "false").With(pinot.OptionMultiStage, "false")
	rows, err := a.source.broker.Select(ctx, pinot.Query{Table: in.Name, SQL: query.String(), Options: options})
	a.source.noteRead()
	if len(rows) > limit || errors.Is(err, pinot.ErrGroupsLost) {
		return nil, needsRebuild("more than %d rows of %s changed while it was read", limit, in.Name)
	}
	return rows, err
}
