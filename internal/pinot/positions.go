package pinot

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/internal/sql"
)

// An id set is how Pinot gives and takes many $docIds: in base64, a byte for the kind of set, and then the set.
const (
	emptyIDSet  = 0
	bitmapIDSet = 1
)

// EncodeIDSet writes some $docIds as the text that inIdSet takes.
func EncodeIDSet(docs *roaring.Bitmap) string {
	docs.RunOptimize()
	bitmap, _ := docs.ToBytes() // it writes to memory
	return base64.StdEncoding.EncodeToString(append([]byte{bitmapIDSet}, bitmap...))
}

// DecodeIDSet reads what IDSET or EncodeIDSet gives.
func DecodeIDSet(text string) (*roaring.Bitmap, error) {
	encoded, err := base64.StdEncoding.DecodeString(text)
	switch {
	case err != nil:
		return nil, err
	case len(encoded) == 0 || encoded[0] > bitmapIDSet:
		return nil, errors.New("it is not an exact set")
	case encoded[0] == emptyIDSet:
		return roaring.New(), nil
	}
	docs := roaring.New()
	_, err = docs.ReadFrom(bytes.NewReader(encoded[1:]))
	return docs, err
}

// Positions is some rows of a table: their $docIds, by the names of their segments.
type Positions map[string]*roaring.Bitmap

// Add takes in one row.
func (p Positions) Add(segment string, doc uint32) {
	if p[segment] == nil {
		p[segment] = roaring.New()
	}
	p[segment].Add(doc)
}

// Filter keeps just these rows. A server settles the tests of names once for each segment, and then reads only that segment's set.
func (p Positions) Filter() sql.Expr {
	if len(p) == 0 {
		return NoRows
	}
	// Groups keep the tree shallow for the planner, and spare a server most of the tests.
	const namesPerGroup = 64
	var groups []sql.Expr
	for names := range slices.Chunk(slices.Sorted(maps.Keys(p)), namesPerGroup) {
		var terms []sql.Expr
		for _, name := range names {
			inSet := sql.Fn("inIdSet", DocID, sql.Str(EncodeIDSet(p[name])))
			terms = append(terms, sql.Apply(sql.And, sql.Apply(sql.Eq, SegmentName, sql.Str(name)), inSet))
		}
		groups = append(groups, sql.Apply(sql.And, InSegments(names), sql.Apply(sql.Or, terms...)))
	}
	return sql.Apply(sql.Or, groups...)
}

// Positions finds, in one query, the rows of a table that pass a filter. They must lie in at most some number of segments.
func (s *Session) Positions(ctx context.Context, table TableName, where sql.Expr, segments int, options Options) (Positions, error) {
	// Beyond its threshold, IDSET would give a Bloom filter.
	set := sql.Fn("IDSET", DocID, sql.Str("sizeThresholdInBytes=2147483647"))
	query := &sql.Select{
		Items: []sql.SelectItem{{Expr: SegmentName}, {Expr: set}},
		From:  table.Source(), Where: where, GroupBy: []sql.Expr{SegmentName}, Limit: &segments,
	}
	options = options.With(OptionNullHandling, "false").With(OptionMultiStage, "false")
	rows, err := s.Select(ctx, Query{Table: table, SQL: query.String(), Options: options})
	if err != nil {
		return nil, fmt.Errorf("find the rows of table %s: %w", table, err)
	}
	positions := Positions{}
	for _, row := range rows {
		positions[row[0].Text()], err = DecodeIDSet(row[1].Text())
		if err != nil {
			return nil, fmt.Errorf("read the positions in segment %s: %w", row[0].Text(), err)
		}
	}
	return positions, nil
}
