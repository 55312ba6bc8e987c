package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sink/feed"
	"decant/internal/sql"
	"decant/refresh"
)

// viewSource reads the view of a sink, which may be replaced by another of its name.
type viewSource struct {
	client    *pinot.Client
	catalog   *catalog.Catalog
	refresher *refresh.Refresher
	sink      catalog.Sink
	// idle says that the catalog is known to show no read by the sink.
	idle atomic.Bool

	view   catalog.ID // that the fields below are for
	layout *feed.Layout
	live   *build.Live
}

func (s *viewSource) list(ctx context.Context) (*feed.Listing, error) {
	if err := s.refresher.Storage.Auditor.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	if !s.idle.Load() {
		s.idle.Store(s.catalog.EndRead(ctx, s.sink.ID) == nil)
	}
	snapshot := s.catalog.Snapshot()
	view := snapshot.ViewOf(s.sink.ID)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	if view.ID != s.view {
		layout, err := feed.OfView(view.AsShown()).KeyedBy(s.sink.Key)
		if err != nil {
			return nil, err
		}
		s.view = view.ID
		s.layout = layout
		s.live = s.refresher.Live(view.ID)
	}
	if err := view.Broken(); err != nil {
		return nil, err
	}
	if !s.sink.ReadsEdition(view.View) {
		return s.listLive(ctx, view)
	}
	if err := snapshot.CheckQuarantine(view); err != nil {
		return nil, err
	}
	status := s.refresher.Monitor.Status(view)
	if s.sink.Topic == "" && status.Problem != nil && reason.Of(status.Problem, reason.QueryFailed).Code == reason.FreshnessUnknown {
		return nil, status.Problem // without the table's segments, a correction would look like retention
	}
	return s.listEdition(ctx, view, status), nil
}

func (s *viewSource) listLive(ctx context.Context, view *catalog.Entry) (*feed.Listing, error) {
	buckets, err := s.live.Buckets(ctx, s.refresher.Monitor.Status(view))
	list := &feed.Listing{Layout: s.layout}
	columns := s.layout.Stored()
	for _, live := range buckets {
		list.Buckets = append(list.Buckets, &feed.Bucket{
			Layout: s.layout, Label: feed.LabelAt(live.Range.Start), Range: live.Range, Stamp: live.Stamp, Streaming: live.Streaming,
			Read: func(ctx context.Context, emit func([]pinot.Value) error) error {
				err := live.Read(ctx, columns, emit)
				if errors.Is(err, merge.ErrPartMissing) {
					s.refresher.Suspect(view.ID)
				}
				return err
			},
		})
	}
	return list, err
}

// listEdition gives the view's edition.
func (s *viewSource) listEdition(ctx context.Context, view *catalog.Entry, status *freshness.Status) *feed.Listing {
	layout := s.layout
	edition := view.Edition()
	list := &feed.Listing{Layout: layout, Partial: edition == nil, Problem: s.failure(view)}
	list.Origin = feed.Origin{
		Grain: view.Bucket, Horizon: view.Horizon, Boundary: status.Inventory.Boundary.Start,
		Retention: sync.OnceValues(func() (pinot.Retention, error) { return s.client.Retention(ctx, view.Base) }),
	}
	if edition == nil {
		return list
	}
	var begin sync.Once
	for _, built := range slices.Backward(edition.Buckets) {
		list.Buckets = append(list.Buckets, &feed.Bucket{
			Layout: layout, Label: feed.LabelAt(built.Range.Start), Range: built.Range, Stamp: string(view.ID) + " " + strings.Join(catalog.PartNames(built), " "),
			Segments: func() ([]pinot.Segment, bool) { return segmentsOf(status, built) },
			Read: func(ctx context.Context, emit func([]pinot.Value) error) error {
				begin.Do(func() { s.beginRead(ctx) })
				for _, part := range built.Parts {
					if err := s.readPart(ctx, view.View, layout, part, emit); err != nil {
						return err
					}
				}
				return nil
			},
		})
	}
	// An edition from before the sink may lack consuming rows, and is then no state that the view has had.
	awaitsWhole := s.sink.Iceberg && !edition.Whole && !s.refresher.Monitor.SealedRowsOnly(ctx, view.View)
	list.Partial = list.Problem != nil || awaitsWhole
	return list
}

// beginRead keeps the listed parts until the next listing. Patches replace small parts within
// seconds, so a long read would otherwise never find them all.
func (s *viewSource) beginRead(ctx context.Context) {
	s.idle.Store(false)
	_ = s.catalog.BeginRead(ctx, s.sink.ID) // without it a part may go, which fails the round
}

// failure gives the reason, if there is one, that the view's next edition is held up.
func (s *viewSource) failure(view *catalog.Entry) error {
	failures := s.refresher.Progress(view.ID).Failures
	if view.LastPass == 0 && len(failures) > 0 {
		return fmt.Errorf("view %s lacks rows that could not be built: %w", view.Name, failures[0])
	}
	return view.GapError()
}

// readPart reads a part in pages, by position, and fails unless it has seen every row.
func (s *viewSource) readPart(ctx context.Context, view *catalog.View, l *feed.Layout, part catalog.Part, emit func([]pinot.Value) error) error {
	size := l.PageRows
	table := s.refresher.Monitor.Table(view.Base)
	if table != nil && table.Settings != nil {
		size = min(size, table.Settings.MaxLimit)
	}
	page := &sql.Select{From: view.Storage.Table.Source(), Limit: &size}
	for i, c := range l.Columns {
		e := view.StoredValue(c.Stored, part)
		if c.Type == pinot.Timestamp { // whose text is ambiguous
			e = &sql.Cast{Value: e, Type: "LONG"}
		}
		page.Items = append(page.Items, merge.Aliased(e, i))
	}
	options := pinot.Options{pinot.OptionNullHandling: fmt.Sprint(view.HoldsNulls())}
	var seen int64
	for first := int64(0); first <= part.Rows; first += int64(size) {
		page.Where = sql.Apply(sql.And, catalog.InPartRows(part, first, int64(size)), catalog.CountedRows(part), catalog.Passing(part))
		rows, err := s.client.Select(ctx, pinot.Query{Table: view.Storage.Table, SQL: page.String(), Options: options})
		if err != nil {
			return fmt.Errorf("read view %s: %w", view.Name, err)
		}
		for _, row := range rows {
			if err := emit(row); err != nil {
				return err
			}
		}
		seen += int64(len(rows))
	}
	shown := part.Shown()
	if seen != shown {
		s.refresher.Suspect(view.ID)
		return fmt.Errorf("the broker returned %d of the %d rows in a part of view %s", seen, shown, view.Name)
	}
	return nil
}

// segmentsOf gives the segments that a bucket was built from and that are still served
// unchanged, and whether that is all of them.
func segmentsOf(status *freshness.Status, built *catalog.Bucket) (served []pinot.Segment, all bool) {
	for _, segment := range status.Inventory.Sealed {
		if built.Fingerprint.Segments.Has(segment.Hash) {
			served = append(served, segment.Segment)
		}
	}
	return served, len(served) == len(built.Fingerprint.Segments)
}
