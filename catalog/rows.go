package catalog

import (
	"slices"
	"strings"

	"decant/internal/sql"
)

// Twins are groups whose keys differ only in that one has a null where another has
// the column's default value. Without null handling Pinot makes one group of them, yet
// IS NULL still tells them apart. So a part stores them both ways: each twin in a row
// of its own, and all of them joined in one more.

// RowKind is what the MarkerColumn says of a row. The numbers are stored.
type RowKind int64

// The kinds of row in a part.
const (
	JoinedRow RowKind = -1 // the group that some twins make together
	PlainRow  RowKind = 0  // a group that has no twin, or a row of a projection
	MarkerRow RowKind = 1  // not data: it proves that the part was read
	TwinRow   RowKind = 2  // one of the twins; these come last in a part
)

func (k RowKind) compare(op sql.Operator) sql.Expr {
	return sql.Apply(op, sql.Col(MarkerColumn), sql.Int(int64(k)))
}

// Contents says what a Part holds besides plain rows and values.
type Contents struct {
	// Twins counts the TwinRows, which are not among the part's Rows.
	Twins int64 `json:"twins,omitempty"`
	// Joined says that any twins have their JoinedRow. The first release wrote them as PlainRows.
	Joined bool `json:"joined,omitempty"`
	// Hides says that some row fails the view's Having. Hidden counts those among the part's Rows.
	Hides  bool  `json:"hides,omitempty"`
	Hidden int64 `json:"hidden,omitempty"`
	// StandIns are the columns that must be read through StoredValue.
	StandIns ColumnSet `json:"standIns,omitempty"`
	// Unmergeable says that Pinot would not roll the part's keys and states up rightly.
	Unmergeable bool `json:"unmergeable,omitempty"`
}

// With is the Contents of two sets of rows together.
func (c Contents) With(other Contents) Contents {
	c.Twins += other.Twins
	c.Hides = c.Hides || other.Hides
	c.Hidden += other.Hidden
	c.Unmergeable = c.Unmergeable || other.Unmergeable
	for name := range strings.FieldsFuncSeq(string(other.StandIns), func(r rune) bool { return r == ' ' }) {
		c.StandIns = c.StandIns.With(name)
	}
	return c
}

// MayHaveTwins reports whether the view has keys that a null and a default can share.
func (v *View) MayHaveTwins() bool { return !v.Projection && len(v.NullableKeys()) > 0 }

// NullableKeys gives the positions of the Keys whose nulls are stored although they read
// as a default. Only a plain column has such nulls, and only without null handling.
func (v *View) NullableKeys() []int {
	if !v.HasStates() || v.NullHandling {
		return nil
	}
	var positions []int
	for i, key := range v.Keys {
		if _, plain := key.Expr.Expr.(*sql.Column); plain {
			positions = append(positions, i)
		}
	}
	return positions
}

func hasTwins(parts []Part) bool {
	return slices.ContainsFunc(parts, func(part Part) bool { return part.Twins > 0 })
}

// CountedRows keeps the rows of some parts that their Rows count: the view's groups
// as its definition makes them, before any HAVING.
func CountedRows(parts ...Part) sql.Expr {
	if hasTwins(parts) {
		return PlainRow.compare(sql.Le)
	}
	return PlainRow.compare(sql.Eq)
}

// InStates keeps the rows of some parts that states are merged from, and the marker rows.
func InStates(parts ...Part) sql.Expr {
	if hasTwins(parts) {
		return sql.Apply(sql.And, InParts(parts...), PlainRow.compare(sql.Ge))
	}
	return InParts(parts...)
}

// Parts is that of the view's Edition.
func (e *Entry) Parts() []Part { return e.Edition().Parts() }

// KindsShown is that of the view's Edition.
func (e *Entry) KindsShown(nullHandling bool) sql.Expr { return e.Edition().KindsShown(nullHandling) }

// StoredRows is the number of rows of every kind that the bucket has in the storage table.
func (b *Bucket) StoredRows() int64 {
	var rows int64
	for _, part := range b.Parts {
		rows += part.StoredRows()
	}
	return rows
}

// Mergeable reports whether the bucket's states may be read, to answer a query on the
// base table or to take in more segments. If not, it serves only reads by name.
func (b *Bucket) Mergeable() bool {
	return !slices.ContainsFunc(b.Parts, func(part Part) bool { return part.Unmergeable })
}
