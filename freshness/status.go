package freshness

import (
	"encoding/json"
	"maps"
	"slices"
	"sort"
	"strings"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// State says whether a bucket may be read.
type State string

// The states.
const (
	Valid State = "VALID"
	Stale State = "STALE"
)

// Cause says why a bucket is stale.
type Cause string

// The causes.
const (
	SegmentGone     Cause = "a segment was replaced or removed"
	SettingsChanged Cause = "a column or setting that the view reads changed"
	Reloaded        Cause = "segments were reloaded"
	OfflineChanged  Cause = "the hybrid table's OFFLINE half or time boundary changed"
	RowsChanged     Cause = "rows were superseded or are not being served"
	BaseUnusable    Cause = "the base table is gone or has changed"
	PartLost        Cause = "a part is missing from the view's table"
	InputChanged    Cause = "a table or view that the view reads changed"
	NullFound       Cause = "a column has a null, against ASSERT NOT NULL"
	Unchecked       Cause = "the base table has not been checked recently"
)

// Bucket is a built bucket, compared with the base table.
type Bucket struct {
	*catalog.Bucket
	Cause Cause // empty while it is valid
	// StaleSince is the last time that a stale bucket is known to have been valid.
	StaleSince timerange.Instant
	// Held names the served segments that the bucket was built from. Added are the
	// others that have rows in its range.
	Held  []string
	Added []Segment
}

// State is VALID or STALE.
func (b *Bucket) State() State {
	if b.Cause == "" {
		return Valid
	}
	return Stale
}

// Status is a view, compared with one inventory. It is not changed in place.
type Status struct {
	*catalog.Entry
	Inventory *Inventory
	Inputs    *Inputs  // nil unless the view is general
	Compared  []Bucket // the Entry's Buckets
	// Occupied is the time that sealed segments may have rows in.
	Occupied timerange.Set
	// Problem, a reason, is set if the view can be neither read nor built.
	Problem error

	settings catalog.Hash
}

// Compare finds the state of each of a view's buckets. Those in distrusted were
// found to have lost rows.
func Compare(entry *catalog.Entry, inv *Inventory, distrusted map[catalog.ID]bool) *Status {
	return compare(entry, inv, nil, distrusted)
}

// Recompare gives the cause, if there is one, that a bucket of the view has against a later inventory.
func (s *Status) Recompare(bucket *catalog.Bucket, inv *Inventory) Cause {
	return compare(&catalog.Entry{View: s.View, Buckets: []*catalog.Bucket{bucket}}, inv, s.Inputs, nil).Compared[0].Cause
}

func compare(entry *catalog.Entry, inv *Inventory, inputs *Inputs, distrusted map[catalog.ID]bool) *Status {
	s := unusable(entry, inv, BaseUnusable, nil)
	if s.Inputs = inputs; inputs != nil {
		s.Problem = inputs.problem
	}
	if s.Problem == nil && !s.ignoresBase() {
		s.Problem = checkBase(entry.View, inv.Table)
	}
	switch {
	case s.Problem != nil:
		return s
	case s.ignoresBase():
		s.Occupied = timerange.Set{timerange.Always}
	default:
		s.settings = hashSettings(entry.View, inv.Table)
		s.assignSegments()
	}
	for i := range s.Compared {
		bucket := &s.Compared[i]
		if bucket.Cause = s.cause(bucket); bucket.Cause == "" && distrusted[bucket.ID] {
			bucket.Cause = RowsChanged
		}
	}
	return s
}

func unusable(entry *catalog.Entry, inv *Inventory, cause Cause, problem error) *Status {
	s := &Status{Entry: entry, Inventory: inv, Compared: make([]Bucket, len(entry.Buckets)), Problem: problem}
	for i, bucket := range entry.Buckets {
		s.Compared[i] = Bucket{Bucket: bucket, Cause: cause}
	}
	return s
}

func checkBase(view *catalog.View, table *pinot.Table) error {
	if table == nil {
		return reason.BaseChanged.Errorf("table %s does not exist", view.Base)
	}
	for name, was := range view.Reads {
		if field, _ := table.Schema.Field(name); field.Name != name || field.Type != was || field.MultiValue() {
			return reason.BaseChanged.Errorf("table %s no longer has the %s column %s", view.Base, was, name)
		}
	}
	if view.General != nil {
		return nil
	}
	if !sameNullability(view, &table.Schema) {
		return reason.BaseChanged.Errorf("table %s has changed which columns may be null", view.Base)
	}
	for _, config := range table.Configs {
		for from := range config.Query.Overrides {
			return reason.TableSettings.Errorf("table %s overrides expressions, such as %s", view.Base, from)
		}
	}
	return nil
}

// sameNullability reports whether the storage table still treats nulls as the base
// table does. It copied that when it was made, so no rebuild can mend a difference.
func sameNullability(view *catalog.View, base *pinot.Schema) bool {
	storage := &view.Storage.Schema
	if !storage.ColumnBasedNulls || !base.ColumnBasedNulls {
		return storage.ColumnBasedNulls == base.ColumnBasedNulls
	}
	return !slices.ContainsFunc(view.Keys, func(key catalog.Key) bool {
		column, plain := key.Expr.Expr.(*sql.Column)
		if !plain {
			return false
		}
		original, _ := base.Field(column.Name.Text)
		stored, _ := storage.Field(key.Column)
		return original.NotNull != stored.NotNull
	})
}

// hashSettings covers only what can change the view's rows, so that work on other
// columns and on indexes leaves it alone.
func hashSettings(view *catalog.View, table *pinot.Table) catalog.Hash {
	if view.General != nil {
		return hashMeaning(table)
	}
	var text strings.Builder
	encode := json.NewEncoder(&text).Encode
	for _, name := range slices.Sorted(maps.Keys(view.Reads)) {
		field, _ := table.Schema.Field(name)
		fallback, _ := table.Schema.Default(field)
		_ = encode([]string{name, fallback.String(), field.Transform, field.Format})
		if field.NotNull && table.Schema.ColumnBasedNulls {
			_ = encode("not null")
		}
		for _, config := range table.Configs {
			for _, transform := range config.Ingestion.Transforms {
				if transform.Column == name {
					_ = encode(transform.Function)
				}
			}
		}
	}
	_ = encode([]bool{table.Upsert(), table.Hybrid()})
	return hash(text.String())
}

// Reach is the part of the view's time that a segment may serve rows in.
func (s *Status) Reach(segment *Segment) timerange.Range {
	table := s.Inventory.Table
	if !s.followsTableTime() {
		return timerange.Always
	}
	reach := segment.Time
	if s.Time.Column.Pattern != "" && reach != timerange.Always {
		// Whoever built the segment read the dates in a zone of its own.
		const margin = 14 * timerange.Instant(timerange.Hour)
		reach = timerange.Range{Start: s.Time.Column.Resolution().Ceil(reach.Start - margin), End: reach.End + margin}
	}
	switch {
	case !table.Hybrid() || s.General != nil: // whose query may name one half
	case segment.Type == pinot.Offline:
		reach.End = min(reach.End, s.Inventory.Boundary.End)
	default:
		reach.Start = max(reach.Start, s.Inventory.Boundary.Start)
	}
	return reach
}

// followsTableTime reports whether segments' recorded ranges are in the view's time.
// Pinot overlooks the size in a format such as 5:MINUTES:EPOCH when it records them.
func (s *Status) followsTableTime() bool {
	return s.Time != nil && s.Time.Column.Name == s.Inventory.Table.TimeColumn() &&
		(s.Time.Column.Pattern != "" || strings.HasPrefix(s.Time.Column.Unit.String(), "1:"))
}

func (s *Status) assignSegments() {
	for i := range s.Compared {
		s.Compared[i].Held = make([]string, 0, len(s.Compared[i].Fingerprint.Segments))
	}
	reaches := make([]timerange.Range, len(s.Inventory.Sealed))
	for i := range s.Inventory.Sealed {
		segment := &s.Inventory.Sealed[i]
		reaches[i] = s.Reach(segment)
		overlapped := s.Overlapping(reaches[i])
		for j := range overlapped {
			if bucket := &overlapped[j]; bucket.Fingerprint.Segments.Has(segment.Hash) {
				bucket.Held = append(bucket.Held, segment.Name)
			} else {
				bucket.Added = append(bucket.Added, *segment)
			}
		}
	}
	s.Occupied = timerange.NewSet(reaches...)
}

// Overlapping is the run of Compared that overlaps r.
func (s *Status) Overlapping(r timerange.Range) []Bucket {
	if r.Empty() {
		return nil
	}
	first := sort.Search(len(s.Compared), func(i int) bool { return s.Compared[i].Range.End > r.Start })
	end := sort.Search(len(s.Compared), func(i int) bool { return s.Compared[i].Range.Start >= r.End })
	return s.Compared[first:end]
}

func (s *Status) cause(bucket *Bucket) Cause {
	built := bucket.Fingerprint
	offlineAdded := slices.ContainsFunc(bucket.Added, func(added Segment) bool { return added.Type == pinot.Offline })
	switch {
	case bucket.Lost:
		return PartLost
	case built.Settings != s.settings:
		return SettingsChanged
	case built.Inputs != s.inputsHash(), s.General != nil && len(bucket.Added) > 0: // whose rows cannot be merged
		return InputChanged
	case !s.ignoresBase() && s.Inventory.Table.Hybrid() && (s.crosses(s.Inventory.Boundary, bucket) || offlineAdded):
		return OfflineChanged
	case len(bucket.Held) != len(built.Segments):
		return SegmentGone
	case built.Reloaded != nil && *built.Reloaded != s.reloaded():
		return Reloaded
	case bucket.NullIn != "" && len(bucket.Added) > 0:
		return InputChanged
	case bucket.NullIn != "":
		return NullFound
	}
	return ""
}

// crosses reports whether a hybrid boundary divides a bucket otherwise than at its build.
func (s *Status) crosses(answers timerange.Range, bucket *Bucket) bool {
	boundary, agreed := s.boundaryIn(bucket.Range, answers)
	return !agreed || boundary != bucket.Fingerprint.Boundary
}

// boundaryIn is the brokers' answers for the hybrid boundary, as far as they bear on r.
func (s *Status) boundaryIn(r, answers timerange.Range) (boundary timerange.Instant, agreed bool) {
	if s.ignoresBase() || !s.Inventory.Table.Hybrid() {
		return 0, true
	}
	if !s.followsTableTime() {
		r = timerange.Always
	}
	clamp := func(t timerange.Instant) timerange.Instant { return min(max(t, r.Start), r.End) }
	boundary = clamp(answers.Start)
	return boundary, boundary == clamp(answers.End)
}

// Sources lists the sealed segments that may have rows in r.
func (s *Status) Sources(r timerange.Range) []Segment {
	if s.ignoresBase() {
		return nil
	}
	var sources []Segment
	for i := range s.Inventory.Sealed {
		if segment := &s.Inventory.Sealed[i]; s.Reach(segment).Overlaps(r) {
			sources = append(sources, *segment)
		}
	}
	return sources
}

// Fingerprint describes a bucket for r that is built from sources. It is reloadable
// if one of them was written without one of the view's columns.
func (s *Status) Fingerprint(r timerange.Range, sources []Segment, reloadable bool) catalog.Fingerprint {
	fingerprint := catalog.Fingerprint{Settings: s.settings, Inputs: s.inputsHash()}
	fingerprint.Boundary, _ = s.boundaryIn(r, s.Inventory.Boundary)
	for i := range sources {
		fingerprint.Segments = append(fingerprint.Segments, sources[i].Hash)
	}
	slices.Sort(fingerprint.Segments)
	if reloadable {
		fingerprint.Reloaded = new(s.reloaded())
	}
	return fingerprint
}

// Count is the number of buckets in a state.
func (s *Status) Count(state State) int {
	count := 0
	for i := range s.Compared {
		if s.Compared[i].State() == state {
			count++
		}
	}
	return count
}

// dateStaleness sets StaleSince from the previous comparison, whose fingerprints
// held at checked and whose proofs held at audited. A bucket that was never seen
// valid counts from its build.
func (s *Status) dateStaleness(previous *Status, checked, audited timerange.Instant) {
	upsert := s.Inventory.Table != nil && s.Inventory.Table.Upsert()
	for i := range s.Compared {
		bucket := &s.Compared[i]
		if bucket.NullIn != "" {
			continue // its parts were never valid for its fingerprint
		}
		bucket.StaleSince = bucket.Built
		if previous == nil {
			continue
		}
		for _, was := range previous.Overlapping(bucket.Range) {
			switch {
			case was.ID != bucket.ID:
			case was.State() == Stale:
				bucket.StaleSince = was.StaleSince
			case upsert || bucket.Cause == RowsChanged: // which no scan shows
				bucket.StaleSince = max(min(checked, audited), bucket.Built)
			default:
				bucket.StaleSince = max(checked, bucket.Built)
			}
		}
	}
}
