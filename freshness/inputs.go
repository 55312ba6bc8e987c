package freshness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/timerange"
)

// Inputs is what a view that stores rows reads at one moment, apart from the table that
// divides it. A change to any of them makes every bucket stale.
type Inputs struct {
	// Snapshot gives the query's names their meaning.
	Snapshot *catalog.Snapshot
	Tables   []*Inventory
	Views    []*catalog.Entry

	hash     catalog.Hash
	settings string // those of the Tables that count
	reloaded timerange.Instant
	problem  error
}

// Inputs gathers a view's inputs as they were last scanned, or gives nil if it stores states. It does no I/O.
func (m *Monitor) Inputs(snapshot *catalog.Snapshot, view *catalog.View) *Inputs {
	if view.HasStates() {
		return nil
	}
	tables, views := snapshot.Sources(view.WholeInputs...)
	in := &Inputs{Snapshot: snapshot, Views: views}
	var state strings.Builder
	queries := []string{view.Query}
	for _, read := range snapshot.Upstream(view) {
		queries = append(queries, read.Query)
	}
	for _, name := range tables {
		inventory := m.watch(name).latest.Load()
		switch {
		case inventory == nil:
			in.problem = reason.FreshnessUnknown.Errorf("table %s has not been checked yet", name)
		case inventory.Table == nil:
			in.problem = reason.BaseChanged.Errorf("table %s does not exist", name)
		default:
			in.Tables = append(in.Tables, inventory)
			in.reloaded = max(in.reloaded, inventory.Reloaded)
			fmt.Fprintln(&state, name, inventory.content)
			in.settings += describeSettings(inventory.Table, queries...)
		}
	}
	for _, read := range views {
		fmt.Fprintln(&state, read.ID, read.Edition().PartNames())
	}
	for _, read := range snapshot.Upstream(view) {
		if read.Plain {
			fmt.Fprintln(&state, read.Query, len(read.Columns), read.ID)
		}
	}
	in.hash = hash(state.String() + in.settings)
	return in
}

// Same reports whether nothing has changed between two looks at a view's inputs.
func (in *Inputs) Same(other *Inputs) bool {
	return in == other || in.hash == other.hash && slices.Equal(in.Tables, other.Tables) && fmt.Sprint(in.problem) == fmt.Sprint(other.problem)
}

// Stream reports whether one of the tables has consuming segments, whose rows
// change with no change of fingerprint.
func (in *Inputs) Stream() bool { return slices.ContainsFunc(in.Tables, (*Inventory).Streams) }

// Tables lists the tables that the view's query reads itself, and not through a materialized view.
func (s *Status) Tables() []*Inventory {
	var tables []*Inventory
	if s.Inputs != nil {
		tables = slices.Clone(s.Inputs.Tables)
	}
	if !s.IgnoresBase() && !slices.Contains(tables, s.Inventory) {
		tables = append(tables, s.Inventory)
	}
	return tables
}

// Streams reports whether one of the view's Tables has consuming segments.
func (s *Status) Streams() bool { return slices.ContainsFunc(s.Tables(), (*Inventory).Streams) }

// Content covers all that the view's rows depend on, but for the rows of consuming segments.
func (s *Status) Content() catalog.Hash {
	var text strings.Builder
	fmt.Fprintln(&text, s.settings, s.inputsHash())
	for _, table := range s.Tables() {
		fmt.Fprintln(&text, table.content, int64(table.Reloaded), slices.Sorted(slices.Values(table.Consuming)))
	}
	return hash(text.String())
}

// hashMeaning covers a table's whole schema, since Decant does not work out which
// columns the query of a view that stores rows reads, and the description of some further settings.
func hashMeaning(table *pinot.Table, settings string) catalog.Hash {
	parts := []any{table.Schema, table.Upsert(), table.Hybrid()}
	for _, config := range table.Configs {
		parts = append(parts, config.Ingestion, config.Query)
	}
	text, _ := json.Marshal(parts) // they were read from JSON
	return hash(string(text) + settings)
}

// describeSettings lists those of a table's settings that count for some queries. Most tables have none.
func describeSettings(table *pinot.Table, queries ...string) string {
	var text strings.Builder
	for _, setting := range settingsThatCount(table, queries...) {
		fmt.Fprintln(&text, table.Name, setting.Half, setting.Column, setting.Path, setting.Tier, setting.Value)
	}
	return text.String()
}

// hashContent covers a table's meaning and its sealed rows.
func (inv *Inventory) hashContent() catalog.Hash {
	var text strings.Builder
	fmt.Fprintln(&text, hashMeaning(inv.Table, ""), inv.Boundary)
	for i := range inv.Sealed {
		fmt.Fprintln(&text, inv.Sealed[i].Hash)
	}
	return hash(text.String())
}

// IgnoresBase reports whether the view stores rows and is one bucket. Its Base then
// only sets the pace, and counts among its Inputs if it counts at all.
func (s *Status) IgnoresBase() bool { return !s.HasStates() && s.Time == nil }

// reloaded is when servers last reloaded segments that the view reads.
func (s *Status) reloaded() timerange.Instant {
	if s.Inputs == nil {
		return s.Inventory.Reloaded
	}
	return max(s.Inventory.Reloaded, s.Inputs.reloaded)
}

func (s *Status) inputsHash() catalog.Hash {
	if s.Inputs == nil {
		return 0
	}
	return s.Inputs.hash
}
