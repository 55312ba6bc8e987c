package exec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/rel"
	"decant/internal/sql"
	"decant/internal/storage/memory"
	"decant/internal/timerange"
)

const (
	extractTimeout = time.Minute
	// maxExtractGroups stays under the 100,000 groups that Pinot keeps for a segment.
	maxExtractGroups = 99_000
	maxExtractBytes  = 64 << 20
)

var errChangedMeanwhile = errors.New("the table changed meanwhile")

// readExtract has Pinot compute an extract, or the next piece of a tail, and shows that the table did not change meanwhile.
func (e *Executor) readExtract(ctx context.Context, want wantedExtract) (pieces []*memory.Extract, reached position, err error) {
	ctx, cancel := context.WithTimeout(ctx, extractTimeout)
	defer cancel()
	node, err := extractPlan(want)
	if err != nil {
		return nil, nil, err
	}
	groups, err := e.readGroups(ctx, want, node)
	if err != nil {
		return nil, nil, err
	}
	if len(groups.All) == 0 && want.earlier != nil {
		return want.earlier, want.from, nil
	}
	piece, err := extractOf(want.view, node.Program, groups)
	if err != nil {
		return nil, nil, err
	}
	if want.Bucket == nil {
		reached = want.from.after(node.Program, groups)
	}
	return append(slices.Clone(want.earlier), piece), reached, nil
}

// readGroups takes one query for a tail. Nothing can prove a consuming segment, which may be empty.
func (e *Executor) readGroups(ctx context.Context, want wantedExtract, node *plan.Merge) (groups *merge.Groups, err error) {
	if want.Bucket == nil {
		groups, err = Merge(ctx, e.Client.LoneQuery(want.view.Base), e.Log, node)
	} else {
		groups, err = e.readEdge(ctx, want, node)
	}
	if err == nil && !e.Monitor.Unchanged(ctx, want.inventory, freshness.Everything) {
		return nil, errChangedMeanwhile
	}
	return groups, err
}

// readEdge shows, like a build, that one broker had all of the edge's segments before and after the read.
func (e *Executor) readEdge(ctx context.Context, want wantedExtract, node *plan.Merge) (*merge.Groups, error) {
	session, err := e.Client.OpenSession(ctx, want.view.Base)
	if err != nil {
		return nil, err
	}
	defer session.Close()

	if err := e.checkServed(ctx, session, want); err != nil {
		return nil, err
	}
	groups, err := Merge(ctx, session, e.Log, node)
	if err != nil {
		return nil, err
	}
	return groups, e.checkServed(ctx, session, want)
}

// unread is the filter for the rows of some consuming segments from the position on. Such a
// segment only grows at its end, and its replicas take the stream's records in the same order.
func (p position) unread(segments []string) sql.Expr {
	var filters []sql.Expr
	var untouched []string
	for _, name := range segments {
		if p[name] == 0 {
			untouched = append(untouched, name)
			continue
		}
		later := sql.Apply(sql.Ge, pinot.DocID, sql.Int(p[name]))
		filters = append(filters, sql.Apply(sql.And, pinot.InSegments([]string{name}), later))
	}
	if len(untouched) > 0 || len(filters) == 0 {
		filters = append(filters, pinot.InSegments(untouched))
	}
	return sql.Apply(sql.Or, filters...)
}

// after is the position once some groups of a tail have been read too.
func (p position) after(program *merge.Program, groups *merge.Groups) position {
	next := position{}
	maps.Copy(next, p)
	lastRow, _ := program.StateIndex(program.Measures[2].States[0])
	for _, group := range groups.All {
		segment := group.Keys[len(group.Keys)-1].Text()
		next[segment] = max(next[segment], group.States[lastRow].Cells()[0].Int()+1)
	}
	return next
}

// checkServed runs the proof of an edge's bucket.
func (e *Executor) checkServed(ctx context.Context, session *pinot.Session, want wantedExtract) error {
	table := e.Monitor.Table(want.view.Base)
	if table == nil || table.Inventory != want.inventory || table.View(want.view.ID) == nil {
		return errChangedMeanwhile
	}
	holds, err := table.View(want.view.ID).Proof([]*freshness.Bucket{want.Bucket}).Holds(ctx, session.Broker())
	if err == nil && !holds {
		return errors.New("the broker does not serve the rows that the bucket was built from")
	}
	return err
}

// extractPlan groups the base rows by the view's keys. Its first two outputs are each group's first and last time.
// A tail has the segment as its last key, and the number of each group's last row as its third output.
func extractPlan(want wantedExtract) (*plan.Merge, error) {
	view := want.view
	millis := view.Time.Column.Millis(view.Time.Column.Name)
	block := view.Core()
	for i, key := range view.Keys {
		// A timestamp's text is ambiguous.
		if key.Type == pinot.Timestamp {
			block.Keys[i] = &sql.Cast{Value: block.Keys[i], Type: "LONG"}
		}
	}
	if want.ByInstant {
		block.Keys[view.Time.Key] = &sql.Cast{Value: millis, Type: "LONG"}
	}
	outputs := []sql.SelectItem{{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)}}
	if want.Bucket == nil {
		block.Keys = append(block.Keys, pinot.SegmentName)
		outputs = append(outputs, sql.SelectItem{Expr: sql.Fn("MAX", pinot.DocID)})
	}
	for _, item := range append(block.Outputs, sql.SelectItem{Expr: block.Having}) {
		outputs = append(outputs, aggregatesIn(item.Expr)...)
	}
	program, err := merge.Compile(&rel.Block{Keys: block.Keys, Outputs: outputs}, view.Mode())
	if err != nil {
		return nil, err
	}

	where := want.from.unread(want.inventory.Consuming)
	if want.Bucket != nil {
		where = sql.Apply(sql.And, view.TimeFilter(timerange.Set{want.Range}), pinot.InSegments(want.Bucket.Held))
	}
	limit := min(maxExtractGroups, int(maxExtractBytes/program.ReplyRowSize()), want.settings.MaxLimit-1)
	source := program.FromRows(view.Base, sql.Apply(sql.And, where, view.Filter.Expr), false)
	options := program.Options(pinot.Options{"enableMaterializedViewRewrite": "false"})
	legs := program.Legs(source, limit)
	if want.Bucket == nil && len(legs) > 1 {
		return nil, errors.New("its queries would see the stream at different moments")
	}
	return &plan.Merge{Program: program, Sources: []plan.Source{&plan.TableScan{Table: view.Base, Legs: legs, Options: options}}}, nil
}

// aggregatesIn lists the aggregates of an expression, which is all that its states depend on.
func aggregatesIn(e sql.Expr) (calls []sql.SelectItem) {
	sql.Find(e, func(e sql.Expr) bool {
		if aggregate.Is(e) {
			calls = append(calls, sql.SelectItem{Expr: e})
		}
		return false
	})
	return calls
}

func extractOf(view *catalog.View, program *merge.Program, groups *merge.Groups) (*memory.Extract, error) {
	positions := make([]int, len(view.States))
	for i, state := range view.States {
		var found bool
		positions[i], found = program.StateIndex(state.State())
		if !found {
			return nil, fmt.Errorf("the view's query no longer gives the state in column %s", state.Columns[0])
		}
	}
	first, _ := program.StateIndex(program.Measures[0].States[0])
	last, _ := program.StateIndex(program.Measures[1].States[0])

	rows := make([]memory.ExtractRow, 0, len(groups.All))
	for _, group := range groups.All {
		row := memory.ExtractRow{
			Keys:  group.Keys[:len(view.Keys)],
			First: timerange.Instant(group.States[first].Cells()[0].Int()),
			Last:  timerange.Instant(group.States[last].Cells()[0].Int()),
		}
		for _, position := range positions {
			if aggregate.Unstorable(group.States[position]) {
				return nil, errors.New("a state is too large, or only Pinot can finish it")
			}
			row.States = append(row.States, group.States[position].Cells())
		}
		rows = append(rows, row)
	}
	return memory.NewExtract(view, rows)
}
