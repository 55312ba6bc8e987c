package freshness

import (
	"encoding/json"
	"slices"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

const (
	day  = timerange.Instant(timerange.Day)
	day0 = 20_000 * day
)

func days(from, to float64) timerange.Range {
	return timerange.Range{Start: day0 + timerange.Instant(from*float64(day)), End: day0 + timerange.Instant(to*float64(day))}
}

func boundaryAt(at float64) timerange.Range { return days(at, at) }

func sealed(half pinot.TableType, name string, from, to float64) Segment {
	return Segment{Segment: pinot.Segment{Name: name, Type: half, Rows: 10, Time: days(from, to)}, Hash: hash(name), place: hash("at " + name)}
}

// inventory has the columns ts, kind and other.
func inventory(halves []pinot.TableType, segments ...Segment) *Inventory {
	table := &pinot.Table{Name: "t", Schema: pinot.Schema{
		Dimensions: []pinot.Field{{Name: "kind", Type: pinot.String}, {Name: "other", Type: pinot.String}},
		DateTimes:  []pinot.Field{{Name: "ts", Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH"}},
	}}
	for _, half := range halves {
		config := pinot.TableConfig{Type: half}
		config.Segments.TimeColumn = "ts"
		table.Configs = append(table.Configs, config)
	}
	return &Inventory{Table: table, Sealed: segments}
}

// offline has three days. Segment b straddles the first midnight.
func offline() *Inventory {
	return inventory([]pinot.TableType{pinot.Offline},
		sealed(pinot.Offline, "a", 0, 0.5), sealed(pinot.Offline, "b", 0.5, 1.5), sealed(pinot.Offline, "c", 2, 3))
}

// hybrid has three days in both halves, and its boundary in the middle.
func hybrid() *Inventory {
	inv := inventory([]pinot.TableType{pinot.Offline, pinot.Realtime},
		sealed(pinot.Offline, "o", 0, 2.5), sealed(pinot.Realtime, "r0", 0, 1), sealed(pinot.Realtime, "r1", 1, 3))
	inv.Boundary = boundaryAt(1.5)
	return inv
}

// builtFrom is a daily view of ts and kind with three buckets of 10 rows. A reload
// can change the last.
func builtFrom(inv *Inventory) *catalog.Entry {
	daily := timerange.Grain{Width: timerange.Day}
	entry := &catalog.Entry{View: &catalog.View{
		States: make([]catalog.State, 1),
		Base:   "t", Bucket: daily, Reads: map[string]pinot.DataType{"ts": pinot.Long, "kind": pinot.String},
		Time: &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}, Grain: daily},
	}}
	status := Compare(entry, inv, nil)
	for i, id := range []catalog.ID{"first", "second", "third"} {
		r := days(float64(i), float64(i+1))
		entry.Buckets = append(entry.Buckets, &catalog.Bucket{
			ID: id, Range: r, Built: 100, SourceRows: 10, Fingerprint: status.Fingerprint(r, status.Sources(r), id == "third"),
		})
	}
	return entry
}

func adding(segment Segment) func(*Inventory) {
	return func(inv *Inventory) { inv.Sealed = append(inv.Sealed, segment) }
}

func removing(name string) func(*Inventory) {
	return func(inv *Inventory) {
		inv.Sealed = slices.DeleteFunc(inv.Sealed, func(s Segment) bool { return s.Name == name })
	}
}

func moving(from, to float64) func(*Inventory) {
	return func(inv *Inventory) { inv.Boundary = days(from, to) }
}

func TestCompare(t *testing.T) {
	all := func(cause Cause) [3]Cause { return [3]Cause{cause, cause, cause} }
	unknownTime := sealed(pinot.Offline, "new", 0, 0)
	unknownTime.Time = timerange.Always
	for _, test := range []struct {
		name   string
		table  func() *Inventory
		change func(*Inventory)
		causes [3]Cause
		added  [3]int
	}{
		{name: "a segment is added", table: offline, change: adding(sealed(pinot.Offline, "new", 0.9, 2)), added: [3]int{1, 1, 0}},
		{name: "one of unknown time", table: offline, change: adding(unknownTime), added: [3]int{1, 1, 1}},
		{name: "a segment is removed", table: offline, change: removing("b"), causes: [3]Cause{SegmentGone, SegmentGone}},
		{name: "a segment is replaced by rows of another day", table: offline, change: func(inv *Inventory) {
			inv.Sealed[0].Hash, inv.Sealed[0].Time = hash("a again"), days(2, 2.5)
		}, causes: [3]Cause{SegmentGone}, added: [3]int{0, 0, 1}},
		{name: "a reload", table: offline, change: func(inv *Inventory) { inv.Reloaded = 5 }, causes: [3]Cause{2: Reloaded}},
		{name: "segments move to other servers", table: offline, change: func(inv *Inventory) {
			inv.Sealed[1].place++
			inv.Sealed[2].place++
		}, causes: [3]Cause{2: Reloaded}},
		{name: "another column changes", table: offline, change: func(inv *Inventory) { inv.Table.Schema.Dimensions[1].Type = pinot.Int }},
		{name: "a default changes", table: offline, change: func(inv *Inventory) {
			inv.Table.Schema.Dimensions[0].Default = json.RawMessage(`"none"`)
		}, causes: all(SettingsChanged)},
		{name: "a transform is added", table: offline, change: func(inv *Inventory) {
			inv.Table.Configs[0].Ingestion.Transforms = []pinot.Transform{{Column: "kind", Function: "lower(other)"}}
		}, causes: all(SettingsChanged)},
		{name: "upserts are turned on", table: offline, change: func(inv *Inventory) { inv.Table.Configs[0].Upsert.Mode = "FULL" }, causes: all(SettingsChanged)},
		{name: "a type changes", table: offline, change: func(inv *Inventory) { inv.Table.Schema.Dimensions[0].Type = pinot.Int }, causes: all(BaseUnusable)},
		{name: "the table is dropped", table: offline, change: func(inv *Inventory) { *inv = Inventory{} }, causes: all(BaseUnusable)},

		{name: "a commit", table: hybrid, change: adding(sealed(pinot.Realtime, "r2", 0, 3)), added: [3]int{0, 1, 1}},
		{name: "retention behind the boundary", table: hybrid, change: removing("r0")},
		{name: "an upload", table: hybrid, change: adding(sealed(pinot.Offline, "new", 0, 1)), causes: [3]Cause{OfflineChanged}, added: [3]int{1}},
		{name: "an upload past the boundary", table: hybrid, change: adding(sealed(pinot.Offline, "new", 2, 2.5))},
		{name: "the boundary moves to midnight", table: hybrid, change: moving(2, 2), causes: [3]Cause{1: OfflineChanged}},
		{name: "forwards", table: hybrid, change: moving(2.25, 2.25), causes: [3]Cause{1: OfflineChanged, 2: OfflineChanged}, added: [3]int{2: 1}},
		{name: "backwards", table: hybrid, change: moving(0.5, 0.5), causes: [3]Cause{OfflineChanged, OfflineChanged}, added: [3]int{1}},
		{name: "on one broker only", table: hybrid, change: moving(1.5, 1.75), causes: [3]Cause{1: OfflineChanged}},
	} {
		t.Run(test.name, func(t *testing.T) {
			entry, inv := builtFrom(test.table()), test.table()
			if valid := Compare(entry, inv, nil).Count(Valid); valid != 3 {
				t.Fatalf("%d buckets are valid before the change", valid)
			}
			test.change(inv)
			for i, bucket := range Compare(entry, inv, nil).Compared {
				if bucket.Cause != test.causes[i] || len(bucket.Added) != test.added[i] {
					t.Errorf("day %d: got %q with %d added, want %q with %d", i, bucket.Cause, len(bucket.Added), test.causes[i], test.added[i])
				}
			}
		})
	}
}

func TestNullabilityChanges(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*pinot.Schema)
		want   Cause
	}{
		"of the schema":       {func(s *pinot.Schema) { s.ColumnBasedNulls = false }, BaseUnusable},
		"of a key":            {func(s *pinot.Schema) { s.Dimensions[0].NotNull = true }, BaseUnusable},
		"of a column read":    {func(s *pinot.Schema) { s.DateTimes[0].NotNull = true }, SettingsChanged},
		"of any other column": {func(s *pinot.Schema) { s.Dimensions[1].NotNull = true }, ""},
	} {
		inv := offline()
		entry := builtFrom(inv)
		inv.Table.Schema.ColumnBasedNulls = true
		entry.Keys = []catalog.Key{{Expr: catalog.Expr{Expr: sql.Col("kind")}, Column: "k"}}
		entry.Storage.Schema = pinot.Schema{ColumnBasedNulls: true, Dimensions: []pinot.Field{{Name: "k"}}}
		test.change(&inv.Table.Schema)
		if got := Compare(entry, inv, nil).Compared[0].Cause; got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

// Segments record the range of the table's time column and of no other.
func TestViewOfAnotherTimeColumnDependsOnEverySegment(t *testing.T) {
	inv := offline()
	inv.Table.Configs[0].Segments.TimeColumn = "ingested"
	entry := builtFrom(inv)
	removing("a")(inv)
	if stale := Compare(entry, inv, nil).Count(Stale); stale != 3 {
		t.Errorf("%d buckets are stale, want all", stale)
	}
}

func TestStaleSince(t *testing.T) {
	const built, audited, checked = 100, 200, 300
	upsert := func() *Inventory {
		inv := offline()
		inv.Table.Configs[0].Upsert.Mode = "FULL"
		return inv
	}
	for _, test := range []struct {
		name       string
		table      func() *Inventory
		removed    string
		distrusted catalog.ID
		want       timerange.Instant
	}{
		{name: "the last scan saw the segment", table: offline, removed: "a", want: checked},
		{name: "only the last audit saw the rows", table: offline, distrusted: "first", want: audited},
		{name: "upserts may have come before the segment went", table: upsert, removed: "a", want: audited},
	} {
		t.Run(test.name, func(t *testing.T) {
			entry, inv := builtFrom(test.table()), test.table()
			removing(test.removed)(inv)
			after := func(previous *Status, checked, audited timerange.Instant) *Status {
				status := Compare(entry, inv, map[catalog.ID]bool{test.distrusted: true})
				status.dateStaleness(previous, checked, audited)
				return status
			}
			valid := Compare(entry, test.table(), nil)
			first := after(valid, checked, audited)
			grown := test.table()
			adding(Segment{Hash: 99, Segment: pinot.Segment{Name: "late", Rows: 1, Time: entry.Buckets[0].Range}})(grown)
			lacking := Compare(entry, grown, nil)
			lacking.dateStaleness(valid, 150, 150)
			for when, got := range map[string]struct {
				*Status
				want timerange.Instant
			}{
				"at first":                 {first, test.want},
				"at a later scan":          {after(first, 900, 900), test.want},
				"a segment was unmerged":   {after(lacking, checked, audited), 150},
				"after a restart":          {after(nil, checked, audited), built},
				"built since it was known": {after(valid, 50, 50), built},
			} {
				if bucket := got.Compared[0]; bucket.State() != Stale || bucket.StaleSince != got.want {
					t.Errorf("%s: %s since %d, want stale since %d", when, bucket.State(), bucket.StaleSince, got.want)
				}
			}
		})
	}
}
