package build

import (
	"slices"
	"testing"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

// dailyStatus compares a view that has built day 0 from the first of some segments.
func dailyStatus(segments ...freshness.Segment) *freshness.Status {
	daily := timerange.Grain{Width: timerange.Day}
	entry := &catalog.Entry{View: &catalog.View{
		States: make([]catalog.State, 1),
		Bucket: daily, Time: &catalog.Time{Column: timeexpr.Column{Name: "ts", Type: pinot.Long, Unit: pinot.Millis}, Grain: daily},
	}}
	config := pinot.TableConfig{Type: pinot.Realtime}
	config.Segments.TimeColumn = "ts"
	inventory := &freshness.Inventory{Table: &pinot.Table{Configs: []pinot.TableConfig{config}}, Sealed: segments}
	fingerprint := freshness.Compare(entry, inventory, nil).Fingerprint(days(0, 1), segments[:1], false)
	entry.Buckets = []*catalog.Bucket{{ID: "built", Range: days(0, 1), Fingerprint: fingerprint}}
	return freshness.Compare(entry, inventory, nil)
}

func segmentOf(name string, hash catalog.Hash, r timerange.Range) freshness.Segment {
	return freshness.Segment{Segment: pinot.Segment{Name: name, Type: pinot.Realtime, Time: r}, Hash: hash}
}

func TestALiveBucketReadsOnlyWhatTheViewLacks(t *testing.T) {
	held := segmentOf("held", 1, days(0, 1))
	added := segmentOf("added", 2, days(0, 2))
	named := map[string]freshness.Segment{"held": held, "added": added}
	for _, c := range []struct {
		name    string
		bucket  LiveBucket
		old     catalog.ID
		read    []string
		covered bool
	}{
		{"nothing new", LiveBucket{Range: days(0, 1), status: dailyStatus(held)}, "built", nil, true},
		{"consuming rows", LiveBucket{Range: days(0, 1), status: dailyStatus(held), consuming: true}, "built", nil, false},
		{"an added segment", LiveBucket{Range: days(0, 1), status: dailyStatus(held, added)}, "built", []string{"added"}, false},
		{"no bucket", LiveBucket{Range: days(1, 2), status: dailyStatus(held, added)}, "", []string{"added"}, false},
	} {
		b := c.bucket
		b.old = &catalog.Bucket{}
		b.divide(named)
		if b.old.ID != c.old || !slices.Equal(freshness.Names(b.read), c.read) || b.Covered != c.covered {
			t.Errorf("with %s: reads %v beside bucket %q, and is covered: %t", c.name, freshness.Names(b.read), b.old.ID, b.Covered)
		}
	}
}

func TestOnlyRangesWithSealedRowsAndNoBucketAreUnbuilt(t *testing.T) {
	status := dailyStatus(segmentOf("held", 1, days(0, 1)), segmentOf("added", 2, days(0, 2)), segmentOf("later", 3, days(4, 5)))
	unbuilt, complete := Occupancy{}.Unbuilt(status)
	if !complete || !slices.Equal(unbuilt, []timerange.Range{days(1, 2), days(4, 5)}) {
		t.Errorf("got %v (complete: %t)", unbuilt, complete)
	}
	consuming := Occupancy{Consuming: timerange.Set{days(2, 3)}}
	if consuming.Vacant(status, days(2, 3)) || !consuming.Vacant(status, days(3, 4)) {
		t.Error("a range is vacant only if it has neither sealed nor consuming rows")
	}
}
