package freshness

import (
	"slices"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/timerange"
)

func TestOnlyARangeThatGoesOnLosingRowsIsRestless(t *testing.T) {
	viewWith := func(second catalog.ID) []*Status {
		buckets := []*catalog.Bucket{{ID: "first", Range: days(0, 1)}, {ID: second, Range: days(1, 2)}}
		return []*Status{{Entry: &catalog.Entry{View: &catalog.View{ID: "view"}, Buckets: buckets}}}
	}
	var r restlessness
	now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		name     string
		later    time.Duration
		second   catalog.ID
		found    losses
		restless bool
	}{
		{"one update", 0, "a", losses{"a": 9}, false},
		{"the same loss is seen again", time.Second, "a", losses{"a": 9}, false},
		{"a further update", time.Second, "a", losses{"a": 8}, true},
		{"the bucket is built again", time.Minute, "b", nil, true},
		{"the new one loses a row", time.Second, "b", losses{"b": 7}, true},
		{"just before the calm", calmTime - time.Second, "c", nil, true},
		{"the calm", time.Second, "c", nil, false},
		{"one update after it", time.Second, "c", losses{"c": 6}, false},
	} {
		now = now.Add(step.later)
		var want timerange.Set
		if step.restless {
			want = timerange.Set{days(1, 2)}
		}
		if got := r.note(viewWith(step.second), step.found, now)["view"]; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", step.name, got, want)
		}
	}
}
