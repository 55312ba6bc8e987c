package catalog

import (
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"decant/internal/aggregate"
	"decant/internal/pinot"
	"decant/internal/rel"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// ID names a view, a bucket's build or a catalog. None is ever used twice.
type ID string

// NewID makes a random ID.
func NewID() ID {
	var b [6]byte
	_, _ = rand.Read(b[:]) // never fails
	return ID(hex.EncodeToString(b[:]))
}

// View is a materialized view's definition. It is not changed in place.
type View struct {
	ID      ID                `json:"id"`
	Name    pinot.TableName   `json:"name"`
	Base    pinot.TableName   `json:"base"`
	Created timerange.Instant `json:"created"`

	// Query, Refresh, Properties and Columns are the view as the user declared it.
	Query      string            `json:"query"`
	Refresh    sql.Refresh       `json:"refresh"`
	Properties map[string]string `json:"properties"`
	Columns    []Column          `json:"columns"`
	NotNull    []string          `json:"notNull,omitempty"` // the columns of ASSERT NOT NULL
	Policy     Policy            `json:"policy"`

	// The rest is what the query was compiled to. None of it can be altered.
	Filter Expr `json:"filter,omitzero"`
	// Having picks the groups that the view shows. All groups are stored, and serve rewrites.
	Having       Expr                      `json:"having,omitzero"`
	Keys         []Key                     `json:"keys"`
	States       []State                   `json:"states"` // the first counts rows
	Time         *Time                     `json:"time,omitempty"`
	Bucket       timerange.Grain           `json:"bucket"`
	Projection   bool                      `json:"projection,omitempty"` // holds rows, not groups
	NullHandling bool                      `json:"nullHandling,omitempty"`
	HLLSize      int                       `json:"hllSize"`
	Reads        map[string]pinot.DataType `json:"reads"` // the base table's columns
	// Arrays are those of the Reads that are multi-value columns.
	Arrays []string `json:"arrays,omitempty"`

	// Finish, if set, computes the Columns from all the groups together.
	Finish *Finish `json:"finish,omitempty"`

	// WholeInputs are the tables and views whose every change touches every bucket. The
	// table that Time divides is among them only if the query names it a second time.
	WholeInputs []pinot.TableName `json:"wholeInputs,omitempty"`
	// MultiStage says which engine computes the rows.
	MultiStage bool `json:"multiStage,omitempty"`
	// ReadsClock says that the query has a condition on now(), so its rows change with no change to an input.
	ReadsClock bool `json:"readsClock,omitempty"`
	// Nulls says that the rows may hold nulls, which only null handling reads back.
	Nulls bool `json:"nulls,omitempty"`
	// BaseAlias qualifies the columns of the table that Time divides.
	BaseAlias string `json:"baseAlias,omitempty"`
	// Division explains how the view is divided into buckets.
	Division string `json:"division,omitempty"`
	// Outputs are the names and types that a plain view had when it was made.
	Outputs []Column `json:"outputs,omitempty"`
	// Plain marks a named query that is not stored. It has a Query, Inputs, and
	// the names of its Columns if they were listed.
	Plain bool `json:"plain,omitempty"`
	// StandsForTable marks a TableEntry.
	StandsForTable bool `json:"standsForTable,omitempty"`

	Storage Storage `json:"storage"`
	// Unstored is set only in a view that a planner has made up to describe another's rows as states.
	Unstored Unstored `json:"-"`
	Indexes  []Index  `json:"indexes,omitempty"`
	Sinks    []Sink   `json:"sinks,omitempty"`
	// Horizon is the start of the oldest bucket that the property retention keeps, or zero.
	Horizon timerange.Instant `json:"horizon,omitempty"`
	// Replaces is the view that keeps the name until this one has been built.
	Replaces ID `json:"replaces,omitempty"`
	// DiscardsHistory says that the user lets the history of that view be lost.
	DiscardsHistory bool `json:"discardsHistory,omitempty"`
	// Quarantined is when the view was found wrong, or built from a wrong one. It is zero for a sound one.
	Quarantined timerange.Instant `json:"quarantined,omitempty"`
}

// Policy is what the properties that can be altered say.
type Policy struct {
	Buffer             time.Duration `json:"buffer,omitempty"`
	StalenessThreshold time.Duration `json:"stalenessThreshold,omitempty"`
	MaxStaleness       time.Duration `json:"maxStaleness,omitempty"`
	Retention          time.Duration `json:"retention,omitempty"`
	RewriteDisabled    bool          `json:"rewriteDisabled,omitempty"`
	Paused             bool          `json:"paused,omitempty"`
	MaxBuilds          int           `json:"maxBuilds,omitempty"`
	MaxPartRows        int           `json:"maxPartRows,omitempty"`
	MaxWorkingRows     int           `json:"maxWorkingRows,omitempty"`
	// OnTrial marks an automatic view that has yet to be checked against the broker.
	OnTrial bool `json:"onTrial,omitempty"`
}

// Column is a column that a reader of the view sees.
type Column struct {
	Name    string         `json:"name"`
	Type    pinot.DataType `json:"type"`
	Role    sql.ColumnRole `json:"role"`
	Expr    Expr           `json:"expr"`
	Default Expr           `json:"default,omitzero"`
}

// Key is something that the view's rows are grouped by, and the column that holds it.
type Key struct {
	Expr   Expr           `json:"expr"`
	Column string         `json:"column"`
	Type   pinot.DataType `json:"type"`
}

// State is a mergeable state, and the columns that hold it.
type State struct {
	Kind       aggregate.Kind   `json:"kind"`
	Arg        Expr             `json:"arg,omitzero"`
	With       []Expr           `json:"with,omitempty"`
	Filter     Expr             `json:"filter,omitzero"`
	Size       int              `json:"size,omitempty"`
	MultiValue bool             `json:"multiValue,omitempty"`
	Spread     aggregate.Spread `json:"spread,omitempty"`
	Columns    []string         `json:"columns"`
	// Spare says that no column of the view needs the state. It serves queries with null handling.
	Spare bool `json:"spare,omitempty"`
}

// StateOf describes a state that has no columns yet.
func StateOf(state aggregate.State) State {
	s := State{Kind: state.Kind, Arg: Expr{state.Arg}, Filter: Expr{state.Filter}, Size: state.Size, MultiValue: state.MultiValue, Spread: state.Spread}
	for _, e := range state.With {
		s.With = append(s.With, Expr{e})
	}
	return s
}

// State is what the columns hold.
func (s State) State() aggregate.State {
	state := aggregate.State{Kind: s.Kind, Arg: s.Arg.Expr, Filter: s.Filter.Expr, Size: s.Size, MultiValue: s.MultiValue, Spread: s.Spread}
	for _, e := range s.With {
		state.With = append(state.With, e.Expr)
	}
	return state
}

// Rollup merges the state over rows of the storage table.
func (s State) Rollup() []sql.Expr {
	columns := make([]sql.Expr, len(s.Columns))
	for i, name := range s.Columns {
		columns[i] = sql.Col(name)
	}
	return s.State().Rollup(columns)
}

// Time says how a view divides the base table's time.
type Time struct {
	Column timeexpr.Column `json:"column"`
	Grain  timerange.Grain `json:"grain"`
	Key    int             `json:"key"` // which of the Keys gives the grain; -1 if none does
}

// Mode is how the view's aggregates are computed.
func (v *View) Mode() aggregate.Mode {
	mode := aggregate.Mode{Nulls: v.NullHandling, HLLSize: v.HLLSize, Defining: true, ArrayKey: v.ArrayKey()}
	for _, state := range v.States {
		if state.Spare {
			mode.Spare = append(mode.Spare, state.State())
		}
	}
	return mode
}

// ArrayKey is the multi-value column that the view is grouped by, if any. A row of the base table is then in several groups.
func (v *View) ArrayKey() aggregate.ArrayKey {
	for _, name := range v.Arrays {
		key := aggregate.ArrayKey{Column: name, Type: v.Reads[name]}
		if slices.ContainsFunc(v.KeyExprs(), key.Is) {
			return key
		}
	}
	return aggregate.ArrayKey{}
}

// KeyExprs lists what the Keys stand for.
func (v *View) KeyExprs() []sql.Expr {
	exprs := make([]sql.Expr, len(v.Keys))
	for i, key := range v.Keys {
		exprs[i] = key.Expr.Expr
	}
	return exprs
}

// Computed lists the CoreColumns that are not keys.
func (v *View) Computed() []sql.SelectItem {
	var computed []sql.SelectItem
	for _, column := range v.CoreColumns() {
		if sql.Find(column.Expr.Expr, aggregate.Is) != nil {
			computed = append(computed, sql.SelectItem{Expr: column.Expr.Expr})
		}
	}
	return computed
}

// Core is the aggregation whose states are stored: all the groups, with the outputs that are not keys.
func (v *View) Core() *rel.Block {
	return &rel.Block{Keys: v.KeyExprs(), Outputs: v.Computed(), Having: v.Having.Expr}
}

// Column finds a declared column by its name in any case, or gives nil.
func (v *View) Column(name string) *Column {
	for i := range v.Columns {
		if strings.EqualFold(v.Columns[i].Name, name) {
			return &v.Columns[i]
		}
	}
	return nil
}

// Stored finds a state, or gives nil.
func (v *View) Stored(state aggregate.State) *State {
	key := state.Key()
	for i, stored := range v.States {
		if stored.Kind == state.Kind && stored.State().Key() == key {
			return &v.States[i]
		}
	}
	return nil
}

// TimeFilter keeps the base table's rows in set; it is nil if that is all of them.
func (v *View) TimeFilter(set timerange.Set) sql.Expr {
	if v.Time == nil {
		return nil
	}
	return v.Time.Column.Filter(v.Time.Column.Name, set)
}

// StoredTimeFilter is TimeFilter for the storage table.
func (v *View) StoredTimeFilter(set timerange.Set) sql.Expr {
	if v.Time == nil {
		return nil
	}
	return v.Time.Column.Filter(TimeColumn, set)
}

// DeclaredSchema is the view as a table: the storage's schema without what is hidden.
func (v *View) DeclaredSchema() pinot.Schema {
	declared := func(fields []pinot.Field) []pinot.Field {
		return slices.DeleteFunc(slices.Clone(fields), func(f pinot.Field) bool { return strings.HasPrefix(f.Name, HiddenPrefix) })
	}
	schema := v.Storage.Schema
	schema.Name = string(v.Name)
	schema.Dimensions, schema.Metrics, schema.DateTimes = declared(schema.Dimensions), declared(schema.Metrics), declared(schema.DateTimes)
	return schema
}

// DeclaredConfig is the config of the view as a table.
func (v *View) DeclaredConfig() pinot.TableConfig {
	config := pinot.TableConfig{Name: v.Name.With(pinot.Offline), Type: pinot.Offline, Tenants: v.Storage.Config.Tenants, IsView: true}
	config.Segments.Replication, config.Metadata.Custom = v.Storage.Config.Segments.Replication, v.Properties
	if schema := v.DeclaredSchema(); len(schema.DateTimes) > 0 {
		config.Segments.TimeColumn = schema.DateTimes[0].Name
	}
	return config
}

// Expr is an expression that is stored as SQL.
type Expr struct{ sql.Expr }

// MarshalText prints the expression.
func (e Expr) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText parses the expression.
func (e *Expr) UnmarshalText(text []byte) (err error) {
	e.Expr, err = sql.ParseExpr(string(text))
	return err
}
