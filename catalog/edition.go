package catalog

import (
	"cmp"
	"slices"

	"decant/catalog/kv"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// A pass publishes its buckets one by one, and a rewritten query may use each at once, since it
// checks their fingerprints. Every other reader sees the edition, which changes only when the
// pass is recorded.

// Edition is a view's rows as of one moment. It is what a read by name, a stacked view
// and a sink see of the storage table. It is not changed in place.
type Edition struct {
	// AsOf is a time before which every change to the inputs is in the rows.
	AsOf timerange.Instant
	// Buckets hold the rows, in time order.
	Buckets []*Bucket
	// Whole says that the rows include those that no fingerprinted bucket holds, such as
	// those of consuming segments.
	Whole bool
}

// Intake says how much of its inputs a finished pass took in.
type Intake struct {
	// AsOf and Whole are the Edition's.
	AsOf  timerange.Instant `json:"asOf,omitempty"`
	Whole bool              `json:"whole,omitempty"`
	// Position is how far the inputs of a Whole edition had got before they were read.
	Position Position `json:"position,omitzero"`
	// Recheck says that a replica which was behind the Position may have given the rows.
	Recheck bool `json:"recheck,omitempty"`
	// Cursor is set if the next edition may be a patch.
	Cursor *Cursor `json:"cursor,omitempty"`
}

// Position is how far a view's inputs have got.
type Position struct {
	// Content covers all of them but the rows of their consuming segments.
	Content Hash `json:"content"`
	// Records counts those rows, also the ones that an upsert has superseded.
	Records int64 `json:"records,omitempty"`
}

// Reaches reports whether p is the same as another Position, or further along the same segments.
func (p Position) Reaches(other Position) bool {
	return p.Content == other.Content && p.Records >= other.Records
}

// editionRecord is how an edition differs from the buckets. It is stored only while it does.
type editionRecord struct {
	// Frozen says that a pass has changed the buckets. Kept is what they were before.
	Frozen bool      `json:"frozen,omitempty"`
	Kept   []*Bucket `json:"kept,omitempty"`
	// Extras take the place of the buckets that lack rows, or are missing.
	Extras []*Bucket `json:"extras,omitempty"`
	// Finished holds the rows that the view's Finish made of all those buckets.
	Finished *Bucket `json:"finished,omitempty"`
}

func (r editionRecord) empty() bool { return !r.Frozen && len(r.Extras) == 0 && r.Finished == nil }

// own lists the buckets that belong to the edition alone.
func (r editionRecord) own() []*Bucket {
	if r.Finished == nil {
		return r.Extras
	}
	return append(slices.Clip(r.Extras), r.Finished)
}

func (r editionRecord) write(view ID) kv.Write {
	if r.empty() {
		return remove(editionKey(view))
	}
	return put(editionKey(view), r)
}

// Edition is the view as its last finished pass left it, or nil before the first.
func (e *Entry) Edition() *Edition {
	var buckets []*Bucket
	switch {
	case e.edition.Finished != nil:
		buckets = []*Bucket{e.edition.Finished}
	case e.Finish != nil:
		return nil
	case e.edition.Frozen:
		buckets = WithExtras(e.edition.Kept, e.edition.Extras)
	case e.passRecorded():
		buckets = WithExtras(e.Buckets, e.edition.Extras)
	default:
		return nil
	}
	whole := e.Intake.Whole || !e.HasStates() // a query that runs as written reads consuming segments too
	return &Edition{AsOf: cmp.Or(e.Intake.AsOf, e.LastPass), Buckets: buckets, Whole: whole}
}

// WithExtras puts extras in their places among some buckets.
func WithExtras(buckets, extras []*Bucket) []*Bucket {
	for _, extra := range extras {
		buckets = withBucket(buckets, extra.Range.Start, extra)
	}
	return buckets
}

// passRecorded reports whether there has been a pass, and every bucket is of one that was recorded.
func (e *Entry) passRecorded() bool {
	return e.LastPass != 0 && !slices.ContainsFunc(e.Buckets, func(b *Bucket) bool { return b.Pass > e.LastPass })
}

// Extras are the edition's own buckets. They have rows that no fingerprint covers, so no
// rewritten query reads them.
func (e *Entry) Extras() []*Bucket { return e.edition.Extras }

// AwaitsEdition reports whether a pass has begun and was not recorded, or the edition has lost one of its own buckets.
func (e *Entry) AwaitsEdition() bool {
	return e.edition.Frozen || e.LastBegun() > e.LastPass || slices.ContainsFunc(e.edition.own(), func(b *Bucket) bool { return b.Lost })
}

// AllBuckets lists, each once, the buckets whose parts a query may read: the view's and its edition's.
func (e *Entry) AllBuckets() []*Bucket {
	current := make(map[ID]bool, len(e.Buckets))
	for _, bucket := range e.Buckets {
		current[bucket.ID] = true
	}
	replaced := slices.DeleteFunc(slices.Clone(e.edition.Kept), func(b *Bucket) bool { return current[b.ID] })
	return slices.Concat(e.Buckets, replaced, e.edition.own())
}

// ConfirmedAt is the entry for one who has found that its edition lacked no row at a time.
func (e *Entry) ConfirmedAt(at timerange.Instant) *Entry {
	confirmed := *e
	confirmed.Intake.AsOf = max(at, e.Intake.AsOf)
	confirmed.Intake.Whole = true
	return &confirmed
}

// Parts lists the edition's parts. Like the methods below, it takes nil for an edition with no rows.
func (e *Edition) Parts() []Part {
	if e == nil {
		return nil
	}
	return PartsOf(e.Buckets...)
}

// PartNames names the edition's parts.
func (e *Edition) PartNames() []string {
	if e == nil {
		return nil
	}
	return PartNames(e.Buckets...)
}

// Rows is the number of rows that CurrentRows keeps.
func (e *Edition) Rows() int64 {
	var rows int64
	for _, part := range e.Parts() {
		rows += part.Shown()
	}
	return rows
}

// CurrentRows is the filter that keeps the edition's rows in the storage table.
func (e *Edition) CurrentRows() sql.Expr {
	return sql.Apply(sql.And, InParts(e.Parts()...), CountedRows(e.Parts()...), Passing(e.Parts()...))
}

// KindsShown keeps the view's rows among those of the edition's parts, for a query that runs
// with or without null handling.
func (e *Edition) KindsShown(nullHandling bool) sql.Expr {
	parts := e.Parts()
	kinds := CountedRows(parts...)
	if nullHandling && hasTwins(parts) {
		kinds = sql.Apply(sql.Or, PlainRow.compare(sql.Eq), TwinRow.compare(sql.Eq))
	}
	return sql.Apply(sql.And, kinds, Passing(parts...))
}
