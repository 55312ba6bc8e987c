package catalog

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// A patch replaces some rows of a view. The new rows are a new part. The old ones stay in their
// segments, which never change, and the next edition's parts list them as removed.

// Removed is the rows of a part that patches have taken out of the view.
type Removed struct {
	Count int64 `json:"count"`
	// IDs has their $docIds, as the text that Pinot's inIdSet takes.
	IDs string `json:"ids"`
}

func removedOf(docs *roaring.Bitmap) Removed {
	if docs.IsEmpty() {
		return Removed{}
	}
	return Removed{Count: int64(docs.GetCardinality()), IDs: pinot.EncodeIDSet(docs)}
}

func (r Removed) docs() (*roaring.Bitmap, error) {
	if r.IDs == "" {
		return roaring.New(), nil
	}
	docs, err := pinot.DecodeIDSet(r.IDs)
	if err != nil {
		return nil, errors.New("the list of a part's removed rows is damaged")
	}
	return docs, nil
}

// Shown is the number of the part's rows that a reader of the view sees.
func (p Part) Shown() int64 { return p.Rows - p.Hidden - p.Removed.Count }

// Holds reports whether a row of a segment is one of the part's Rows.
func (p Part) Holds(segment string, doc int64) bool {
	return segment == p.Segment() && doc >= p.Shared.First && doc < p.Shared.First+p.Rows
}

// Without is the part with some more rows removed, by their $docIds.
func (p Part) Without(docs *roaring.Bitmap) (Part, error) {
	removed, err := p.Removed.docs()
	if err != nil {
		return p, err
	}
	removed.Or(docs)
	p.Removed = removedOf(removed)
	return p, nil
}

// RemovedSince is the part with only the rows that an earlier edition showed of it, and that it no longer does.
func (p Part) RemovedSince(earlier Part) (Part, error) {
	now, err := p.Removed.docs()
	if err != nil {
		return p, err
	}
	now.Flip(uint64(p.Shared.First), uint64(p.Shared.First+p.Rows))
	return earlier.Without(now)
}

// notRemoved keeps the rows of any part but those that are removed from this one. It is nil if none are.
func (p Part) notRemoved() sql.Expr {
	if p.Removed.Count == 0 {
		return nil
	}
	// A server settles the first test once for each segment, and then skips the second.
	elsewhere := sql.Apply(sql.Ne, pinot.SegmentName, sql.Str(p.Segment()))
	return sql.Apply(sql.Or, elsewhere, sql.Apply(sql.Not, sql.Fn("inIdSet", pinot.DocID, sql.Str(p.Removed.IDs))))
}
