package build

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/exec"
	"decant/internal/pinot"
	"decant/internal/plan"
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

// groupReader asks for a bucket's groups. The keys of its program are the view's. The
// outputs are the columns that are not keys, then the first and last time of the group.
type groupReader struct {
	status *freshness.Status
	source *source
	old    *catalog.Bucket // what the source's segments are merged into
	span   timerange.Range
	log    *slog.Logger

	program   *merge.Program
	layout    *layout
	nullable  []int   // the key columns that have nulls
	patterns  [][]int // the combinations of them that are null together, the empty one first
	limit     int     // of groups in one reply
	maxValues int     // in one reply that lists the values of sets
	release   pinot.Release
	zone      pinot.Zone
	matched   int64 // the base table's rows in the groups so far
	groups    int64 // that have been read so far
	queries   int   // that have asked the base table for groups so far
	// inline keeps the aggregates' filters as FILTER clauses, so that they need no queries of their own.
	inline bool

	// writing writes one slice while the next is read. Either may query, and holds asking meanwhile.
	writing errgroup.Group
	asking  sync.Mutex
}

// groupWriter takes the groups that are read.
type groupWriter func(context.Context, *values) error

func newGroupReader(a *attempt) (*groupReader, error) {
	view := a.status.View
	program, err := merge.Compile(blockOf(a.status), view.Mode())
	if err != nil {
		return nil, err
	}
	layout, err := layoutOfStates(view, program)
	if err != nil {
		return nil, err
	}
	table := a.monitor.Table(view.Base)
	if table == nil || table.Settings == nil {
		return nil, pinot.Unsettled("the brokers' settings are not known yet")
	}
	groupBytes := 32 * len(view.Keys)
	for _, state := range program.States {
		groupBytes += state.Bytes()
	}
	return &groupReader{
		status: a.status, source: a.source, old: a.old, span: a.bucket.Range, log: a.log,
		program: program, layout: layout, patterns: [][]int{nil},
		limit:     min(maxSliceGroups, maxSliceBytes/groupBytes, table.Settings.MaxLimit-len(a.old.Parts)-1),
		maxValues: min(maxSliceGroups, table.Settings.MaxLimit-1),
		release:   table.Settings.Release, zone: table.Settings.Zone,
	}, nil
}

// blockOf is what a groupReader computes.
func blockOf(status *freshness.Status) *rel.Block {
	block := &rel.Block{Outputs: status.Computed()}
	for _, key := range status.Keys {
		block.Keys = append(block.Keys, asEpoch(key.Expr.Expr, baseType(key, status.Inventory.Table)))
	}
	keys := rel.NewIndex(status.KeyExprs())
	block.Having = sql.Replace(status.Having.Expr, func(e sql.Expr) sql.Expr {
		if aggregate.Is(e) {
			return e
		}
		if key := keys.Of(e); key >= 0 {
			return block.Keys[key] // as it is read
		}
		return nil
	})
	if status.Time != nil {
		millis := status.Time.Column.Millis(status.Time.Column.Name)
		block.Outputs = append(block.Outputs, sql.SelectItem{Expr: sql.Fn("MIN", millis)}, sql.SelectItem{Expr: sql.Fn("MAX", millis)})
	}
	return block
}

// baseType is the type that the base table may give a key. An index that was added
// after the view was created turns a LONG into a TIMESTAMP.
func baseType(key catalog.Key, table *pinot.Table) pinot.DataType {
	if key.Type == pinot.Long && table.HasTimestampIndex() {
		return pinot.Timestamp
	}
	return key.Type
}

// allowForStoredSketches asks for fewer groups at once if the table holds sketches,
// which may be far larger than the view's query says. It looks at one row of each segment.
func (r *groupReader) allowForStoredSketches(ctx context.Context) {
	readsBytes := func(name string) bool { return r.status.Reads[name] == pinot.Bytes }
	for _, state := range r.program.States {
		if !state.Kind.Facts().OneSize || !slices.ContainsFunc(rel.Columns(state.Arg), readsBytes) {
			continue
		}
		sample := &sql.Select{
			Items: []sql.SelectItem{{Expr: state.Read(state.Arg)[0]}}, From: r.status.Base.Source(),
			Where: sql.Apply(sql.And, r.source.rows(), pinot.FirstRows),
		}
		rows, err := r.source.broker.Select(ctx, pinot.Query{Table: r.status.Base, SQL: sample.String(), Options: r.source.options})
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

// batch is groups of one slice.
type batch struct {
	groups *merge.Groups
	slice  slice
	// nulls are the keys that are null in all the groups, and nullsInBase keeps their rows.
	nulls       []int
	nullsInBase sql.Expr
	// asked is Pinot's own outputs by group, once Decant has failed to compute one.
	asked map[groupKey]askedGroup
	// passing is those of them that pass HAVING, once Decant has failed to apply it.
	passing map[groupKey]askedGroup
}

// newBatch starts a batch for the rows in which, of some keys, just nulls are null.
func (r *groupReader) newBatch(s slice, keys, nulls []int) *batch {
	inBase, _ := r.nullFilters(keys, nulls)
	return &batch{slice: s, nulls: nulls, nullsInBase: inBase}
}

// fetchBatches reads a slice once for each combination of null keys.
func (r *groupReader) fetchBatches(ctx context.Context, s slice) ([]*batch, error) {
	var batches []*batch
	held := 0
	for _, nulls := range r.patterns {
		b := r.newBatch(s, r.nullable, nulls)
		var err error
		b.groups, err = r.fetch(ctx, r.program, b)
		if err != nil {
			return nil, err
		}
		held += len(b.groups.All)
		if len(batches) > 0 && held > max(r.limit, len(r.patterns)) {
			return nil, pinot.ErrGroupsLost
		}
		batches = append(batches, b)
	}
	return batches, nil
}

// baseFilter keeps a batch's rows, among those of its time.
func (r *groupReader) baseFilter(b *batch) sql.Expr {
	return sql.Apply(sql.And, b.nullsInBase, r.status.Filter.Expr, r.sliceFilter(b.slice, r.program.Query.Keys))
}

// sliceFilter keeps a slice's groups among those of its time, given the view's keys as a table spells them.
func (r *groupReader) sliceFilter(s slice, keys []sql.Expr) sql.Expr {
	hashed := keys
	array := slices.IndexFunc(r.program.Query.Keys, r.program.Mode.ArrayKey.Is)
	if array >= 0 { // a row has no one hash of a multi-value key
		hashed = slices.Delete(slices.Clone(keys), array, array+1)
	}
	return sql.Apply(sql.And, s.values.filter(keys), hashFilter(s, hashed, r.status.NullHandling))
}

// fetch runs the plan for a batch: the old parts, if there are any, plus the segments that they lack.
func (r *groupReader) fetch(ctx context.Context, program *merge.Program, b *batch) (*merge.Groups, error) {
	r.asking.Lock()
	defer r.asking.Unlock()
	options := program.Options(r.source.options)
	binary := slices.ContainsFunc(r.status.Keys, func(key catalog.Key) bool { return key.Type == pinot.Bytes })
	padded := binary && r.release.Has(quirk.DropsEmptyBytesGroups)
	node := &plan.Merge{Program: program}
	if len(r.old.Parts) > 0 {
		node.Sources = append(node.Sources, &plan.ViewScan{
			View: r.status.View, Parts: r.old.Parts, Span: r.span, Program: program,
			Source: r.oldParts(b.slice, b.nulls), MaxGroups: r.limit, Options: options, Padded: padded,
		})
	}
	where := sql.Apply(sql.And, r.source.filter(b.slice.time), r.baseFilter(b))
	rows := program.FromRows(r.status.Base, where, r.inline)
	rows.MaxValues = r.maxValues
	legs := program.Legs(rows, r.limit)
	r.queries += len(legs)
	if padded {
		for _, leg := range legs {
			leg.Pad()
		}
	}
	node.Sources = append(node.Sources, &plan.TableScan{Table: r.status.Base, Legs: legs, Options: options})
	groups, err := exec.Merge(ctx, r.source.broker, r.log, node)
	r.source.noteRead()
	return groups, err
}

// oldParts reads a slice from the parts that added segments are merged into.
func (r *groupReader) oldParts(s slice, nullKeys []int) merge.Source {
	view := r.status.View
	var source merge.Source
	for _, key := range view.Keys {
		source.Keys = append(source.Keys, asEpoch(sql.Col(key.Column), key.Type))
	}
	_, nulls := r.nullFilters(r.nullable, nullKeys)
	source.Where = sql.Apply(sql.And, view.StoredTimeFilter(timerange.Set{s.time}), nulls, r.sliceFilter(s, source.Keys))
	for _, state := range r.program.States {
		read := merge.Read{Rows: view.Stored(state.Rows()).Rollup()[0]}
		stored := view.Stored(state)
		if stored != nil {
			read.Cells = stored.Rollup()
			read.Rollup = true
		} else { // the first or last time
			read.Cells = state.Read(view.Time.Column.Millis(catalog.TimeColumn))
		}
		source.Reads = append(source.Reads, read)
	}
	return source
}
