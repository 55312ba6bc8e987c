package catalog

import (
	"slices"

	"decant/internal/sql"
)

// CoreName is what a Finish's query calls the view's groups. It also starts their columns' names.
const CoreName = HiddenPrefix + "core"

// Finish is the part of a definition that looks at several groups at once, such as a window,
// an outer aggregate or a LIMIT. The view's buckets hold the states of the groups, and its
// edition holds the rows that Pinot's multi-stage engine computes from them.
type Finish struct {
	// Query gives the view's Columns. It reads nothing but CoreName.
	Query string `json:"query"`
	// Core are the hidden columns that show each group to the Query.
	Core []Column `json:"core"`
	// Keys and Projection are to the Query's rows what they are in a view that stores rows.
	Keys       []Key `json:"keys"`
	Projection bool  `json:"projection,omitempty"`
	// BaseDeclaresNulls is the base table's enableColumnBasedNullHandling. The storage table
	// cannot copy that as usual, since the Query's rows may hold nulls in any case.
	BaseDeclaresNulls bool `json:"baseDeclaresNulls,omitempty"`
}

// CoreColumns are the columns that are computed for each group of a view that stores states.
func (v *View) CoreColumns() []Column {
	if v.Finish != nil {
		return v.Finish.Core
	}
	return v.Columns
}

// ShowsGroups reports whether each of the view's rows comes from one group of its states.
func (v *View) ShowsGroups() bool { return v.HasStates() && v.Finish == nil }

// AsShown describes the rows of the view's edition. With a Finish, they are those of a view
// that stores rows in one bucket of the same storage table.
func (v *View) AsShown() *View {
	if v.Finish == nil {
		return v
	}
	return &View{
		ID: v.ID, Name: v.Name, Base: v.Base, Created: v.Created,
		Query: v.Finish.Query, Columns: v.Columns, NotNull: v.NotNull, Policy: v.Policy,
		Keys: v.Finish.Keys, Projection: v.Finish.Projection, MultiStage: true, Nulls: true,
		Storage: v.Storage,
	}
}

// Passing keeps the rows of some parts that pass the view's Having, and that no patch has removed. It is nil if all do.
func Passing(parts ...Part) sql.Expr {
	var tests []sql.Expr
	if slices.ContainsFunc(parts, func(part Part) bool { return part.Hides }) {
		tests = append(tests, sql.Apply(sql.Eq, sql.Col(ShownColumn), sql.Int(1)))
	}
	for _, part := range parts {
		tests = append(tests, part.notRemoved())
	}
	return sql.Apply(sql.And, tests...)
}
