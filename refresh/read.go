package refresh

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/quirk"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/timerange"
)

const (
	// maxSliceGroups stays under the 100,000 groups that Pinot keeps for a segment.
	maxSliceGroups = 99_000
	maxSliceBytes  = 64 << 20
)

// reader asks for a bucket's groups. The keys of its program are the view's. The
// outputs are the columns that are not keys, then the first and last time of the group.
type reader struct {
	*build
	program  *merge.Program
	nullable []int   // the key columns that have nulls
	patterns [][]int // the combinations of them that are null together, the empty one first
	limit    int
	release  pinot.Release
	zone     pinot.Zone
	matched  int64
}

// write reads the bucket's groups and uploads them as parts.
func (b *build) write(ctx context.Context) error {
	if b.bucket.MatchedRows == b.old.MatchedRows {
		b.bucket.Parts = b.old.Parts
		return nil
	}
	return b.writeParts(ctx)
}

func (b *build) writeParts(ctx context.Context) error {
	r, err := b.newReader()
	if err != nil {
		return err
	}
	writer, err := newPartWriter(r)
	if err != nil {
		return err
	}
	if err := r.findNulls(ctx); err != nil {
		return err
	}
	r.allowForStoredSketches(ctx)
	if err := r.readSlice(ctx, slice{b.bucket.Range, 0, allHashes}, b.lastRows(), writer); err != nil {
		return err
	}
	if r.matched < b.bucket.MatchedRows && b.status.Inventory.Table.Upsert() {
		// Rows were superseded, or else the read missed some. Live counts only fall, so
		// this one keeps the bucket's proof from holding; maxStaleness may still use it.
		b.bucket.SourceRows++
	} else if r.matched != b.bucket.MatchedRows {
		return unsettled("read %d rows where %d were counted", r.matched, b.bucket.MatchedRows)
	}
	return writer.flush(ctx)
}

func (b *build) newReader() (*reader, error) {
	view := b.status.View
	r := &reader{build: b, patterns: [][]int{nil}}
	q := &rel.Block{}
	for _, key := range view.Keys {
		q.Keys = append(q.Keys, asEpoch(key.Expr.Expr, b.baseType(key)))
	}
	q.Outputs = view.Computed()
	if view.Time != nil {
		millis := view.Time.Column.Millis(view.Time.Column.Name)
		q.Outputs = append(q.Outputs, sql.SelectItem{Expr: sql.Fn("MIN", millis)}, sql.SelectItem{Expr: sql.Fn("MAX", millis)})
	}
	var err error
	if r.program, err = merge.Compile(q, view.Mode()); err != nil {
		return nil, err
	}
	groupBytes := 32 * len(q.Keys)
	for _, state := range r.program.States {
		groupBytes += state.Bytes()
	}
	r.limit = min(maxSliceGroups, maxSliceBytes/groupBytes)
	table := b.Monitor.Table(view.Base)
	if table == nil || table.Settings == nil {
		return nil, unsettled("the brokers' settings are not known yet")
	}
	r.limit, r.release = min(r.limit, table.Settings.MaxLimit-len(b.old.Parts)-1), table.Settings.Release
	r.zone = table.Settings.Zone
	return r, nil
}

// baseType is the type that the base table may give a key. An index that was added
// after the view was created turns a LONG into a TIMESTAMP.
func (b *build) baseType(key catalog.Key) pinot.DataType {
	if key.Type == pinot.Long && b.status.Inventory.Table.HasTimestampIndex() {
		return pinot.Timestamp
	}
	return key.Type
}

// allowForStoredSketches asks for fewer groups at once if the table holds sketches,
// which may be far larger than the view's query says. It looks at one row of each segment.
func (r *reader) allowForStoredSketches(ctx context.Context) {
	readsBytes := func(name string) bool { return r.status.Reads[name] == pinot.Bytes }
	for _, state := range r.program.States {
		if !state.Kind.NeedsOneSize() || !slices.ContainsFunc(rel.Columns(state.Arg), readsBytes) {
			continue
		}
		sample := &sql.Select{
			Items: []sql.SelectItem{{Expr: state.Read(state.Arg)[0]}}, From: r.status.Base.Source(),
			Where: sql.Apply(sql.And, pinot.InSegments(freshness.Names(r.read)), pinot.FirstRows),
		}
		rows, err := r.broker.Select(ctx, pinot.Query{Table: r.status.Base, SQL: sample.String(), Options: r.queryOptions()})
		if err == nil && len(rows) > 0 { // the read reports any fault that matters
			r.limit = min(r.limit, maxSliceBytes/(len(rows[0][0].Text())+1))
		}
	}
}

// asEpoch keeps a timestamp from travelling as text, which is ambiguous.
func asEpoch(e sql.Expr, t pinot.DataType) sql.Expr {
	if t == pinot.Timestamp {
		return &sql.Cast{Value: e, Type: "LONG"}
	}
	return e
}

// slice is the groups of a range of time whose keys hash into [from, to). No group
// is in two slices, so slices need no merging.
type slice struct {
	time     timerange.Range
	from, to int
}

const (
	allHashes = 1 << 24
	ways      = 4 // that a slice is split in
)

// split divides a slice by time while it has several grains, and then by hash.
func (r *reader) split(s slice) []slice {
	var smaller []slice
	if view := r.status.View; view.Time != nil && view.Time.Grain.Step(s.time.Start).End < s.time.End {
		grain, share := view.Time.Grain, (s.time.End-s.time.Start)/ways
		for start := s.time.Start; start < s.time.End; {
			end := min(max(grain.Floor(start+share), grain.Step(start).End), s.time.End)
			smaller, start = append(smaller, slice{timerange.Range{Start: start, End: end}, s.from, s.to}), end
		}
		return smaller
	}
	return splitHashes(s)
}

func splitHashes(s slice) (smaller []slice) {
	for width, i := (s.to-s.from)/ways, 0; width > 0 && i < ways; i++ {
		smaller = append(smaller, slice{s.time, s.from + i*width, s.from + (i+1)*width})
	}
	return smaller
}

// hashFilter keeps the groups of a slice, given the keys as a table spells them.
func hashFilter(s slice, keys []sql.Expr, nulls bool) sql.Expr {
	if s.to-s.from == allHashes {
		return nil
	}
	var text sql.Expr = sql.Str("")
	for _, key := range keys {
		var part sql.Expr = &sql.Cast{Value: key, Type: "STRING"}
		if nulls {
			part = &sql.Case{Whens: []sql.When{{If: sql.Apply(sql.IsNull, key), Then: sql.Str("")}}, Else: part}
		}
		text = sql.Fn("concat", text, part, sql.Str("|"))
	}
	hash := sql.Fn("md5", sql.Fn("toUtf8", text))
	upper := fmt.Sprintf("%06x", s.to)
	if s.to == allHashes {
		upper = "g"
	}
	return sql.Apply(sql.And, sql.Apply(sql.Ge, hash, sql.Str(fmt.Sprintf("%06x", s.from))), sql.Apply(sql.Lt, hash, sql.Str(upper)))
}

// groupWriter takes the groups that are read.
type groupWriter interface {
	add(context.Context, *values) error
}

// readSlice splits a slice that has too many groups for one reply. It does not try
// one for which that many are expected, since the failure costs a whole query.
func (r *reader) readSlice(ctx context.Context, s slice, expected int64, writer groupWriter) error {
	smaller := r.split(s)
	var batches []*batch
	err := pinot.ErrGroupsLost
	if expected <= int64(r.limit) || len(smaller) == 0 {
		batches, err = r.fetchBatches(ctx, s)
	}
	if err == nil {
		return r.writeBatches(ctx, batches, writer)
	}
	if !errors.Is(err, pinot.ErrGroupsLost) || len(smaller) == 0 {
		return err
	}
	for _, part := range smaller {
		if err := r.readSlice(ctx, part, expected/int64(len(smaller)), writer); err != nil {
			return err
		}
	}
	return nil
}

// batch is groups of one slice.
type batch struct {
	*merge.Groups
	slice slice
	// nulls are the keys that are null in all the groups, and nullsInBase keeps their rows.
	nulls       []int
	nullsInBase sql.Expr
	// asked is Pinot's own outputs by group, once Decant has failed to compute one.
	asked map[groupKey]askedGroup
}

// fetchBatches reads a slice once for each combination of null keys.
func (r *reader) fetchBatches(ctx context.Context, s slice) ([]*batch, error) {
	var batches []*batch
	held := 0
	for _, nulls := range r.patterns {
		b := &batch{slice: s, nulls: nulls}
		b.nullsInBase, _ = r.nullFilters(r.nullable, nulls)
		var err error
		if b.Groups, err = r.fetch(ctx, b); err != nil {
			return nil, err
		}
		held += len(b.All)
		if len(batches) > 0 && held > max(r.limit, len(r.patterns)) {
			return nil, pinot.ErrGroupsLost
		}
		batches = append(batches, b)
	}
	return batches, nil
}

// baseFilter keeps a batch's rows, among those of its time.
func (r *reader) baseFilter(b *batch) sql.Expr {
	return sql.Apply(sql.And, b.nullsInBase, r.status.Filter.Expr, hashFilter(b.slice, r.program.Query.Keys, r.status.NullHandling))
}

func (r *reader) fetch(ctx context.Context, b *batch) (*merge.Groups, error) {
	where := sql.Apply(sql.And, r.sourceFilter(b.slice.time), r.baseFilter(b))
	legs := r.program.Legs(r.program.FromRows(r.status.Base, where, false), r.limit)
	if len(r.old.Parts) > 0 {
		legs = slices.Concat(r.program.Legs(r.oldParts(b.slice, b.nulls), r.limit), legs)
	}
	groups := r.program.NewGroups()
	binary := slices.ContainsFunc(r.status.Keys, func(key catalog.Key) bool { return key.Type == pinot.Bytes })
	for _, leg := range legs {
		if binary && r.release.Has(quirk.DropsEmptyBytesGroups) {
			leg.Pad()
		}
		result, err := r.broker.Query(ctx, pinot.Query{Table: leg.Table, SQL: leg.Select.String(), Options: r.program.Options(r.queryOptions())})
		if err == nil {
			err = groups.Add(leg, result, pinot.Zone{})
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", leg.Table, err)
		}
	}
	r.lastRead = r.Now()
	return groups, nil
}

// oldStates keeps the rows of the old parts that hold their states.
func (r *reader) oldStates() sql.Expr {
	return sql.Apply(sql.And, pinot.InSegments(catalog.PartNames(r.old)), catalog.StateRows(r.old.Parts...))
}

// oldParts reads a slice from the parts that added segments are merged into.
func (r *reader) oldParts(s slice, nullKeys []int) merge.Source {
	view := r.status.View
	source := merge.Source{
		Table: view.Storage.Table, Marker: sql.Col(catalog.MarkerColumn),
		Fence: r.oldStates(), Parts: len(r.old.Parts),
	}
	for _, key := range view.Keys {
		source.Keys = append(source.Keys, asEpoch(sql.Col(key.Column), key.Type))
	}
	_, nulls := r.nullFilters(r.nullable, nullKeys)
	source.Where = sql.Apply(sql.And, view.StoredTimeFilter(timerange.Set{s.time}), nulls, hashFilter(s, source.Keys, view.NullHandling))
	for _, state := range r.program.States {
		read := merge.Read{Rows: view.Stored(aggregate.State{Kind: aggregate.Rows, Filter: state.Filter}).Rollup()[0]}
		if stored := view.Stored(state); stored != nil {
			read.Cells, read.Rollup = stored.Rollup(), true
		} else { // the first or last time
			read.Cells = state.Read(view.Time.Column.Millis(catalog.TimeColumn))
		}
		source.Reads = append(source.Reads, read)
	}
	return source
}
