package freshness

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/timerange"
)

// State says whether a bucket may be read.
type State string

// The states.
const (
	Valid State = "VALID"
	Stale State = "STALE"
	// Retained is a bucket that outlives its rows in the base table. Only reads by name see it.
	Retained State = "RETAINED"
)

// Cause says why a bucket is stale.
type Cause string

// The causes.
const (
	SegmentGone     Cause = "a segment was replaced or removed"
	SettingsChanged Cause = "a column or setting that the view reads changed"
	Reloaded        Cause = "segments were reloaded or moved"
	OfflineChanged  Cause = "the hybrid table's OFFLINE half or time boundary changed"
	RowsChanged     Cause = "rows were superseded or are not being served"
	BaseUnusable    Cause = "the base table is gone or has changed"
	PartLost        Cause = "a part is missing from the view's table"
	InputChanged    Cause = "a table or view that the view reads changed"
	NullFound       Cause = "a column has a null, against ASSERT NOT NULL"
	RowsExpired     Cause = "the base table's retention has dropped its rows"
	Unchecked       Cause = "the base table has not been checked recently"
)

// Bucket is a built bucket, compared with the base table.
type Bucket struct {
	*catalog.Bucket
	Cause Cause // empty while it is valid
	// StaleSince is the last time that a stale bucket is known to have been valid and whole.
	StaleSince timerange.Instant
	// Held names the served segments that the bucket was built from. Added are the
	// others that have rows in its range.
	Held  []string
	Added []Segment

	placement catalog.Hash // of the Held
}

// State says whether the bucket may be read.
func (b *Bucket) State() State {
	switch b.Cause {
	case "":
		return Valid
	case RowsExpired:
		return Retained
	}
	return Stale
}

// Status is a view, compared with one inventory. It is not changed in place.
type Status struct {
	*catalog.Entry
	Inventory *Inventory
	Inputs    *Inputs  // nil unless the view stores rows
	Compared  []Bucket // the Entry's Buckets
	// Occupied is the time that sealed segments may have rows in.
	Occupied timerange.Set
	// Problem, a reason, is set if the view can be neither read nor built.
	Problem error

	settings         catalog.Hash
	followsTableTime bool
	misdated         map[catalog.Hash]bool
	reaches          func() reachIndex // made when it is first needed
}

// Compare finds the state of each of a view's buckets. Those in distrusted were
// found to have lost rows.
func Compare(entry *catalog.Entry, inv *Inventory, distrusted map[catalog.ID]bool) *Status {
	return compare(entry, inv, nil, distrusted)
}

// Recompare compares some buckets of the view with an inventory, and gives them in time order.
func (s *Status) Recompare(buckets []*catalog.Bucket, inv *Inventory) []Bucket {
	inOrder := slices.SortedFunc(slices.Values(buckets), func(a, b *catalog.Bucket) int { return cmp.Compare(a.Range.Start, b.Range.Start) })
	return compare(&catalog.Entry{View: s.View, Buckets: inOrder}, inv, s.Inputs, nil).Compared
}

func compare(entry *catalog.Entry, inv *Inventory, inputs *Inputs, distrusted map[catalog.ID]bool) *Status {
	s := unusable(entry, inv, BaseUnusable, nil)
	s.findCauses(inputs, distrusted)
	return s
}

func (s *Status) findCauses(inputs *Inputs, distrusted map[catalog.ID]bool) {
	s.Inputs = inputs
	if inputs != nil {
		s.Problem = inputs.problem
	}
	if s.Problem == nil && !s.IgnoresBase() {
		s.Problem = checkBase(s.View, s.Inventory.Table)
	}
	switch {
	case s.Problem != nil:
		return
	case s.IgnoresBase():
		s.Occupied = timerange.Set{timerange.Always}
	default:
		s.settings = hashSettings(s.View, s.Inventory.Table)
		s.assignSegments()
	}
	for i := range s.Compared {
		bucket := &s.Compared[i]
		bucket.Cause = s.cause(bucket)
		if bucket.Cause == "" && distrusted[bucket.ID] {
			bucket.Cause = RowsChanged
		}
	}
}

func unusable(entry *catalog.Entry, inv *Inventory, cause Cause, problem error) *Status {
	s := &Status{Entry: entry, Inventory: inv, Compared: make([]Bucket, len(entry.Buckets)), Problem: problem}
	s.followsTableTime = recordsTime(inv.Table, entry.View)
	s.misdated = misdatedIn(entry.Buckets)
	s.reaches = sync.OnceValue(s.indexReaches)
	for i, bucket := range entry.Buckets {
		s.Compared[i] = Bucket{Bucket: bucket, Cause: cause}
	}
	return s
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
	case bucket.Retained:
		return RowsExpired
	case built.Settings != s.settings:
		return SettingsChanged
	case built.Inputs != s.inputsHash(), !s.HasStates() && len(bucket.Added) > 0: // whose rows cannot be merged
		return InputChanged
	case !s.IgnoresBase() && s.Inventory.Table.Hybrid() && (s.crosses(s.Inventory.Boundary, bucket) || offlineAdded):
		return OfflineChanged
	case len(bucket.Held) != len(built.Segments):
		return SegmentGone
	case s.loadedAgain(bucket):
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
	if s.IgnoresBase() || !s.Inventory.Table.Hybrid() {
		return 0, true
	}
	if !s.followsTableTime {
		r = timerange.Always
	}
	clamp := func(t timerange.Instant) timerange.Instant { return min(max(t, r.Start), r.End) }
	boundary = clamp(answers.Start)
	return boundary, boundary == clamp(answers.End)
}

// Fingerprint describes a bucket for r that is built from sources. It is reloadable
// if one of them was written without one of the view's columns.
func (s *Status) Fingerprint(r timerange.Range, sources []Segment, reloadable bool) catalog.Fingerprint {
	fingerprint := catalog.Fingerprint{Settings: s.settings, Inputs: s.inputsHash(), DatesChecked: s.followsTableTime}
	fingerprint.Boundary, _ = s.boundaryIn(r, s.Inventory.Boundary)
	for i := range sources {
		fingerprint.Segments = append(fingerprint.Segments, sources[i].Hash)
		if s.misdated[sources[i].Hash] {
			fingerprint.Misdated = append(fingerprint.Misdated, sources[i].Hash)
		}
	}
	if s.Policy.Retention > 0 {
		fingerprint.FirstEnd = firstEnd(sources)
	}
	slices.Sort(fingerprint.Segments)
	slices.Sort(fingerprint.Misdated)
	if reloadable {
		fingerprint.Reloaded = new(s.reloaded())
		fingerprint.Placement = placementOf(sources) + s.inputsPlacement()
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
	s.keepStale(previous, checked)
	s.noticeMoves(previous)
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
			case was.State() == Stale, len(was.Added) > 0: // whose rows it lacks when it is read as built
				bucket.StaleSince = was.StaleSince
			case upsert || bucket.Cause == RowsChanged: // which no scan shows
				bucket.StaleSince = max(min(checked, audited), bucket.Built)
			default:
				bucket.StaleSince = max(checked, bucket.Built)
			}
		}
	}
}
