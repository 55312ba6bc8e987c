package refresh

import (
	"context"
	"errors"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// survey is what a worker knows of where a table's rows lie.
type survey struct {
	// wide are the segments whose recorded range says too little, and found is the
	// time that they were seen to have rows in.
	wide  catalog.Hashes
	found timerange.Set
	// loads is the table's LoadStamp for them then, if a reload can change their times.
	loads catalog.Hash
	// live is the time that consuming segments had rows in, if the view is general.
	live timerange.Set
}

// maxSpan is the most buckets that are built for a segment without looking whether
// it has rows in them. One stray timestamp must not give decades of empty buckets.
const maxSpan = 100

// divide gives the time that the segments with a useful range occupy, and the others.
func divide(status *freshness.Status) (occupied timerange.Set, wide []freshness.Segment) {
	if status.Time == nil {
		return status.Occupied, nil
	}
	longest := maxSpan * status.Bucket.Step(timeexpr.Storable.Start).Length()
	var ranges []timerange.Range
	for i := range status.Inventory.Sealed {
		segment := &status.Inventory.Sealed[i]
		if reach := status.Reach(segment); reach.Length() > longest {
			wide = append(wide, *segment)
		} else {
			ranges = append(ranges, reach)
		}
	}
	return timerange.NewSet(ranges...), wide
}

// update asks the broker which days the wide and the consuming segments have rows in.
func (s *survey) update(ctx context.Context, w *worker, status *freshness.Status) error {
	_, wide := divide(status)
	reloadable, err := w.awaitLoaded(ctx, status, wide)
	if err != nil {
		return err
	}
	var loads catalog.Hash
	if reloadable {
		loads = status.Inventory.LoadStamp(wide)
	}
	if len(wide) == 0 || loads != s.loads {
		*s = survey{loads: loads}
	}
	fresh := slices.DeleteFunc(slices.Clone(wide), func(segment freshness.Segment) bool { return s.wide.Has(segment.Hash) })
	found, err := w.surveySealed(ctx, status, fresh)
	if errors.Is(err, pinot.ErrOtherBroker) {
		return unsettled("%v", err)
	}
	if err != nil {
		return err
	}
	s.wide, s.found, s.live = hashes(wide), s.found.Union(found), nil
	if !status.HasStates() && status.Time != nil && len(status.Inventory.Consuming) > 0 {
		s.live, err = w.daysOf(ctx, w.Client, status, status.Base, status.Inventory.Consuming)
	}
	return err
}

// surveySealed is asked once for each segment, so it also finds the rows that a hybrid
// table's boundary hides for now.
func (w *worker) surveySealed(ctx context.Context, status *freshness.Status, segments []freshness.Segment) (found timerange.Set, err error) {
	if len(segments) == 0 {
		return nil, nil
	}
	table := status.Inventory.Table
	broker, err := w.Client.OpenSession(ctx, status.Base)
	if err != nil {
		return nil, unsettled("no broker serves it: %v", err)
	}
	defer broker.Close()
	if err := checkServed(ctx, broker, table, segments); err != nil {
		return nil, err
	}
	for _, h := range halves(table, segments) {
		days, err := w.daysOf(ctx, broker, status, h.table, freshness.Names(h.segments))
		if err != nil {
			return nil, err
		}
		found = found.Union(days)
	}
	return found, checkStillRouted(ctx, broker, table, segments)
}

// selector is a pinot.Client or a pinot.Session.
type selector interface {
	Select(context.Context, pinot.Query) ([][]pinot.Value, error)
}

func (w *worker) daysOf(ctx context.Context, broker selector, status *freshness.Status, table pinot.TableName, segments []string) (timerange.Set, error) {
	settings, err := w.Monitor.Settings(ctx, []pinot.TableName{status.Base})
	if err != nil {
		return nil, unsettled("the brokers' settings are not known: %v", err)
	}
	limit, options := min(maxSliceGroups, settings.MaxLimit), w.queryOptions().With(pinot.OptionNullHandling, "false")
	millis := status.Time.Column.Millis(status.Time.Column.Name)
	day := sql.Fn("DATETRUNC", sql.Str("day"), millis)
	days := &sql.Select{
		Items: []sql.SelectItem{{Expr: sql.Fn("MIN", millis)}, {Expr: sql.Fn("MAX", millis)}},
		From:  table.Source(), GroupBy: []sql.Expr{day}, OrderBy: []sql.OrderItem{{Expr: day}}, Limit: &limit,
	}
	return readDays(timeexpr.Storable, limit, func(within timerange.Range) ([][]pinot.Value, error) {
		days.Where = sql.Apply(sql.And, pinot.InSegments(segments), status.TimeFilter(timerange.Set{within}))
		return broker.Select(ctx, pinot.Query{Table: table, SQL: days.String(), Options: options})
	})
}

// readDays reads each day's first and last time in pages, since a broker may lower a
// LIMIT with no sign. It halves the time if a page is too large for Pinot.
func readDays(span timerange.Range, limit int, page func(within timerange.Range) ([][]pinot.Value, error)) (timerange.Set, error) {
	var found []timerange.Range
	for rest := span; !rest.Empty(); {
		rows, err := page(rest)
		if errors.Is(err, pinot.ErrGroupsLost) && rest.Length() > float64(timerange.Day) {
			middle := rest.Start + (rest.End-rest.Start)/2
			early, err := readDays(timerange.Range{Start: rest.Start, End: middle}, limit, page)
			if err != nil {
				return nil, err
			}
			found, rest.Start = append(found, early...), middle
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			found = append(found, timerange.Range{Start: timerange.Instant(row[0].Int()), End: timerange.Instant(row[1].Int()) + 1})
		}
		if len(rows) < max(limit, 1) {
			break
		}
		rest.Start = timerange.Grain{Width: timerange.Day}.Ceil(found[len(found)-1].End)
	}
	return timerange.NewSet(found...), nil
}
