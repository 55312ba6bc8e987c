package refresh

import (
	"slices"
	"testing"

	"decant/catalog"
)

func TestOnlyBucketsOfThePassesOwnInventoryAreTakenFromAnotherInstance(t *testing.T) {
	f := newFixture(days(0, 1), days(1, 2))
	run := []job{{Range: days(1, 2)}, {Range: days(0, 1)}}
	built := func() []*catalog.Bucket {
		f.build(0, 1)
		buckets := f.entry.Buckets
		f.entry.Buckets = nil
		return buckets
	}
	older := built()
	f.add(days(1, 2))
	same := built()
	status := f.status()
	f.segments = slices.Clone(f.segments)
	f.add(days(0, 1))
	newer := built()

	for name, test := range map[string]struct {
		buckets []*catalog.Bucket
		want    bool
	}{
		"the same segments": {same, true},
		"a segment less":    {older, false},
		"a segment more":    {newer, false},
		"a bucket less":     {same[:1], false},
		"a failed build":    {nil, false},
	} {
		if got := fulfil(status, run, test.buckets); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
