package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"decant/internal/rel"
	"decant/internal/sql"
)

// StoresSame reports whether two definitions have one query and were compiled to the same thing.
// They may differ in spacing, in comments, and in all that can change while a view keeps its rows.
func (v *View) StoresSame(other *View) bool { return v.essence() == other.essence() }

// essence is the view without its identity, its policy and its state. A field that is added to
// View counts unless it is cleared here, so a doubt costs a build, and never keeps wrong rows.
func (v *View) essence() string {
	bare := *v
	bare.ID, bare.Created, bare.Replaces, bare.DiscardsHistory = "", 0, "", false
	bare.Refresh, bare.Properties, bare.Policy = sql.Refresh{}, nil, Policy{}
	bare.Indexes, bare.Sinks, bare.Horizon, bare.Quarantined = nil, nil, 0, 0
	bare.Query, bare.Division = v.PlainQuery(), ""
	bare.Storage.Table, bare.Storage.Schema.Name = "", ""
	config := &bare.Storage.Config
	config.Name, config.Segments.SchemaName, config.Metadata.Custom = "", "", nil
	config.Index.Inverted, config.Index.Range = nil, nil
	text, _ := json.Marshal(bare) // it holds nothing that fails
	return string(text)
}

// PlainQuery is the view's query without its comments, and with the printer's spacing.
func (v *View) PlainQuery() string {
	definition, err := sql.ParseDefinition(v.Query)
	if err != nil {
		return v.Query
	}
	return definition.Query.String()
}

// GivesStatesOf reports whether another view's buckets can be computed from this one's, with no
// look at the base table: the two have the same groups, and this one stores every state of the other.
func (v *View) GivesStatesOf(other *View) bool {
	groups := func(view *View) bool { return view.ShowsGroups() && !view.Projection }
	if !groups(v) || !groups(other) || v.Quarantined != 0 {
		return false
	}
	sameRows := v.Base == other.Base && sql.Canonical(v.Filter.Expr) == sql.Canonical(other.Filter.Expr) &&
		maps.Equal(v.Reads, other.Reads) && v.NullHandling == other.NullHandling && v.HLLSize == other.HLLSize
	sameKey := func(a, b Key) bool { return a.Type == b.Type && rel.IndexOf([]sql.Expr{a.Expr.Expr}, b.Expr.Expr) == 0 }
	sameTime := v.Time == other.Time || v.Time != nil && other.Time != nil && *v.Time == *other.Time
	sameGroups := slices.EqualFunc(v.Keys, other.Keys, sameKey) && v.ArrayKey() == other.ArrayKey() && sameTime && v.Bucket == other.Bucket
	lacks := func(state State) bool { return v.Stored(state.State()) == nil }
	return sameRows && sameGroups && !slices.ContainsFunc(other.States, lacks)
}

// Derivable reports whether the bucket's states are fit to compute another view's bucket from.
func (b *Bucket) Derivable() bool { return b.Mergeable() && !b.Lost && b.NullIn == "" }
