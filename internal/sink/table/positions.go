package table

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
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
	// Beyond its threshold, IDSET would give a Bloom filter.
	set := sql.Fn("IDSET", pinot.DocID, sql.Str("sizeThresholdInBytes=2147483647"))
	query := &sql.Select{
		Items: []sql.SelectItem{{Expr: pinot.SegmentName}, {Expr: set}},
		From:  s.name.Source(), Where: pinot.InSegments(names), GroupBy: []sql.Expr{pinot.SegmentName}, Limit: new(len(names)),
	}
	if err := s.checks.CheckServed(ctx, broker, inventory, sealed); err != nil {
		return err
	}
	rows, err := broker.Select(ctx, pinot.Query{Table: s.name, SQL: query.String(), Options: queryOptions})
	if err != nil {
		return fmt.Errorf("find the rows of table %s: %w", s.name, err)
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
	for _, row := range rows {
		into[row[0].Text()], err = decodeSet(row[1].Text())
		if err != nil {
			return fmt.Errorf("read the positions in segment %s: %w", row[0].Text(), err)
		}
	}
	return nil
}

func (s *Source) settings(ctx context.Context) (*pinot.Settings, error) {
	settings, err := s.config.Monitor.Settings(ctx, []pinot.TableName{s.name})
	if err != nil {
		return nil, pinot.Unsettled("the brokers' settings are not known: %v", err)
	}
	return settings, nil
}

// decodeSet reads what IDSET gives: in base64, a byte for the kind of set, and then the set.
func decodeSet(text string) (*roaring.Bitmap, error) {
	const emptySet, roaringSet = 0, 1
	encoded, err := base64.StdEncoding.DecodeString(text)
	switch {
	case err != nil:
		return nil, err
	case len(encoded) == 0 || encoded[0] > roaringSet:
		return nil, errors.New("the broker did not give an exact set")
	case encoded[0] == emptySet:
		return roaring.New(), nil
	}
	positions := roaring.New()
	_, err = positions.ReadFrom(bytes.NewReader(encoded[1:]))
	return positions, err
}
