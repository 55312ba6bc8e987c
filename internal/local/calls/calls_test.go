package calls

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

func TestRecordsDependOnSeedAndDayAlone(t *testing.T) {
	correlations := func(seed uint64, day int) (ids []uint64) {
		for record := range (Generator{Seed: seed}).OnDay(day, 50) {
			ids = append(ids, record.Correlation)
		}
		return ids
	}
	first := correlations(1, 0)
	if len(first) != 50 || !slices.Equal(first, correlations(1, 0)) {
		t.Error("one seed and day do not give the same 50 calls twice")
	}
	if slices.Equal(first, correlations(2, 0)) || slices.Equal(first, correlations(1, 1)) {
		t.Error("another seed or day gives the same calls")
	}
}

func TestRecordsAreSkewedAndInsideTheirDay(t *testing.T) {
	const rows, organisations = 20_000, 50
	sizes, distinct := make([]int, organisations+1), map[uint64]bool{}
	for record := range (Generator{Organisations: organisations}).OnDay(3, rows) {
		if got := record.Start.Format(time.DateOnly); got != "2026-02-26" {
			t.Fatalf("a call of day 3 starts on %s", got)
		}
		sizes[record.Organisation]++
		distinct[record.Correlation] = true
	}
	if sizes[0] != 0 || sizes[organisations] == 0 || sizes[1] < 20*sizes[organisations] {
		t.Errorf("calls by organisation: %v", sizes)
	}
	if len(distinct) < rows/2 || len(distinct) > rows*9/10 {
		t.Errorf("%d rows have %d correlation ids", rows, len(distinct))
	}
}

func TestRecordAsJSON(t *testing.T) {
	record := Record{Start: FirstDay, Organisation: 7, OffNet: true, Correlation: 255, Seconds: 61}
	const want = `{"callstarttimemillis":1771804800000,"correlationid":"0000000000ff","duration":61,"on_off_net":"off_net","orgid":"org7"}`
	row, err := json.Marshal(record.Row())
	if got := record.appendJSON(nil); err != nil || string(got) != want || string(row) != want {
		t.Errorf("got %s and %s (%v)", got, row, err)
	}
}
