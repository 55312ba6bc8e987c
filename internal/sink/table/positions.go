package table

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// queryOptions let a query run for longer than a dashboard's may.
var queryOptions = pinot.Options{pinot.OptionTimeout: "120000", pinot.OptionNullHandling: "false", "enableMaterializedViewRewrite": "false"}

// shownByHybrid remembers which rows of a hybrid table's sealed segments are on their half's side of one boundary.
type shownByHybrid struct {
	boundary  timerange.Range
	positions map[catalog.Hash]*roaring.Bitmap
}

// positions gives, by segment, the positions of the rows that a query of the table sees.
func (s *Source) positions(ctx context.Context, inventory *freshness.Inventory) (map[string]*roaring.Bitmap, error) {
	table := inventory.Table
	positions := map[string]*roaring.Bitmap{}
	var unknown []freshness.Segment
	for _, segment := range inventory.Sealed {
		remembered := s.shown.positions[segment.Hash]
		switch {
		case !table.Upsert() && !table.Hybrid():
			positions[segment.Name] = roaring.New()
			positions[segment.Name].AddRange(0, uint64(segment.Rows))
		case !table.Upsert() && remembered != nil && s.shown.boundary == inventory.Boundary:
			positions[segment.Name] = remembered
		default:
			unknown = append(unknown, segment)
			positions[segment.Name] = roaring.New()
		}
	}
	if len(unknown) == 0 && !inventory.Streams() {
		return positions, nil
	}
	if err := s.askPositions(ctx, inventory, unknown, positions); err != nil {
		return nil, err
	}
	if table.Hybrid() {
		s.shown = shownByHybrid{boundary: inventory.Boundary, positions: map[catalog.Hash]*roaring.Bitmap{}}
		for _, segment := range inventory.Sealed {
			s.shown.positions[segment.Hash] = positions[segment.Name]
		}
	}
	return positions, nil
}

// askPositions adds the positions in some sealed segments and in the consuming ones. It takes
// them from one query, so that an upsert cannot make a key show twice or not at all.
func (s *Source) askPositions(ctx context.Context, inventory *freshness.Inventory, sealed []freshness.Segment, into map[string]*roaring.Bitmap) error {
	settings, err := s.settings(ctx)
	if err != nil {
		return err
	}
	names := slices.Concat(freshness.Names(sealed), inventory.Consuming)
	if len(names) > settings.MaxLimit {
		return fmt.Errorf("table %s has %d segments to ask about, and its brokers return at most %d rows", s.name, len(names), settings.MaxLimit)
	}
	broker, err := s.config.Client.OpenSession(ctx, s.name)
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := s.checks.CheckServed(ctx, broker, inventory, sealed); err != nil {
		return err
	}
	found, err := broker.Positions(ctx, s.name, pinot.InSegments(names), len(names), queryOptions)
	if err != nil {
		return err
	}
	if err := s.checks.CheckServed(ctx, broker, inventory, sealed); err != nil {
		return err
	}
	after, err := s.inventory(ctx)
	if err != nil {
		return err
	}
	if after != inventory {
		return pinot.Unsettled("the segments of table %s changed while it was listed", s.name)
	}
	maps.Copy(into, found)
	return nil
}

func (s *Source) settings(ctx context.Context) (*pinot.Settings, error) {
	settings, err := s.config.Monitor.Settings(ctx, []pinot.TableName{s.name})
	if err != nil {
		return nil, pinot.Unsettled("the brokers' settings are not known: %v", err)
	}
	return settings, nil
}
