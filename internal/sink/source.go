package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/build"
	"decant/internal/pinot"
	"decant/internal/plan/merge"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/refresh"
)

// listing is a view at one moment.
type listing struct {
	buckets []*bucket // newest first
	// partial says that the view lacks buckets which it is going to have, and problem
	// why, if that is a fault.
	partial bool
	problem error
	origin  origin
}

// bucket is the rows of one range of a view, still to be read.
type bucket struct {
	*layout
	start, end timerange.Instant
	// stamp changes whenever the rows may have.
	stamp string
	// streaming says that the rows depend on how far a replica has consumed.
	streaming bool
	read      func(ctx context.Context, emit func([]pinot.Value) error) error
	// segments is segmentsOf the bucket. Only a folder asks.
	segments func() (served []pinot.Segment, all bool)
}

// source reads the view of a sink, which may be replaced by another of its name.
type source struct {
	client    *pinot.Client
	catalog   *catalog.Catalog
	refresher *refresh.Refresher
	sink      catalog.Sink

	view   catalog.ID // that the fields below are for
	layout *layout
	live   *build.Live
}

func (s *source) list(ctx context.Context) (*listing, error) {
	if err := s.refresher.Storage.Auditor.CheckCatalog(ctx); err != nil {
		return nil, err
	}
	snapshot := s.catalog.Snapshot()
	view := snapshot.ViewOf(s.sink.ID)
	if view == nil {
		return nil, catalog.ErrNotFound
	}
	if view.ID != s.view {
		s.view = view.ID
		s.layout = layoutOf(view.AsShown())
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
	if s.sink.Path != "" && status.Problem != nil && reason.Of(status.Problem, reason.QueryFailed).Code == reason.FreshnessUnknown {
		return nil, status.Problem // without the table's segments, a correction would look like retention
	}
	return s.listEdition(ctx, view, status), nil
}

func (s *source) listLive(ctx context.Context, view *catalog.Entry) (*listing, error) {
	buckets, err := s.live.Buckets(ctx, s.refresher.Monitor.Status(view))
	list := &listing{}
	columns := s.layout.stored()
	for _, live := range buckets {
		list.buckets = append(list.buckets, &bucket{
			layout: s.layout, start: live.Range.Start, end: live.Range.End, stamp: live.Stamp, streaming: live.Streaming,
			read: func(ctx context.Context, emit func([]pinot.Value) error) error {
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
func (s *source) listEdition(ctx context.Context, view *catalog.Entry, status *freshness.Status) *listing {
	layout := s.layout
	edition := view.Edition()
	list := &listing{partial: edition == nil, problem: s.failure(view)}
	list.origin = origin{
		grain: view.Bucket, boundary: status.Inventory.Boundary.Start,
		retention: sync.OnceValues(func() (pinot.Retention, error) { return s.client.Retention(ctx, view.Base) }),
	}
	if edition == nil {
		return list
	}
	for _, built := range slices.Backward(edition.Buckets) {
		list.buckets = append(list.buckets, &bucket{
			layout: layout, start: built.Range.Start, end: built.Range.End, stamp: string(view.ID) + " " + strings.Join(catalog.PartNames(built), " "),
			segments: func() ([]pinot.Segment, bool) { return segmentsOf(status, built) },
			read: func(ctx context.Context, emit func([]pinot.Value) error) error {
				for _, part := range built.Parts {
					if err := s.readPart(ctx, view.View, layout, part, emit); err != nil {
						return err
					}
				}
				return nil
			},
		})
	}
	list.partial = list.problem != nil
	return list
}

// failure gives the reason, if there is one, that the view's next edition is held up.
func (s *source) failure(view *catalog.Entry) error {
	failures := s.refresher.Progress(view.ID).Failures
	if view.LastPass == 0 && len(failures) > 0 {
		return fmt.Errorf("view %s lacks rows that could not be built: %w", view.Name, failures[0])
	}
	return view.GapError()
}

// readPart reads a part in pages, by position, and fails unless it has seen every row.
func (s *source) readPart(ctx context.Context, view *catalog.View, l *layout, part catalog.Part, emit func([]pinot.Value) error) error {
	size := l.pageRows
	table := s.refresher.Monitor.Table(view.Base)
	if table != nil && table.Settings != nil {
		size = min(size, table.Settings.MaxLimit)
	}
	page := &sql.Select{From: view.Storage.Table.Source(), Limit: &size}
	for i, c := range l.columns {
		e := view.StoredValue(c.stored, part)
		if c.dataType == pinot.Timestamp { // whose text is ambiguous
			e = &sql.Cast{Value: e, Type: "LONG"}
		}
		page.Items = append(page.Items, merge.Aliased(e, i))
	}
	options := pinot.Options{pinot.OptionNullHandling: fmt.Sprint(view.HoldsNulls())}
	var seen int64
	for first, position := int64(0), pinot.DocID; first <= part.Rows; first += int64(size) {
		page.Where = sql.Apply(sql.And, pinot.InSegments([]string{part.Name}), catalog.CountedRows(part), catalog.Passing(part),
			sql.Apply(sql.Ge, position, sql.Int(first)), sql.Apply(sql.Lt, position, sql.Int(first+int64(size))))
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
	shown := part.Rows - part.Hidden
	if seen != shown {
		s.refresher.Suspect(view.ID)
		return fmt.Errorf("the broker returned %d of the %d rows in a part of view %s", seen, shown, view.Name)
	}
	return nil
}
