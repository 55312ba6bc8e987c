package refresh

import (
	"slices"
	"testing"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

func TestDaysAreReadPastTheBrokersLimit(t *testing.T) {
	var days timerange.Set
	for i := range timerange.Instant(6) { // the last millisecond of every other day
		days = append(days, timerange.Range{Start: firstDay + (2*i+1)*day - 1, End: firstDay + (2*i+1)*day})
	}
	for limit := 1; limit <= len(days)+1; limit++ {
		found, err := readDays(limit, func(within timerange.Range) (rows [][]pinot.Value, _ error) {
			for _, r := range days.Within(within) {
				rows = append(rows, []pinot.Value{pinot.Whole(int64(r.Start)), pinot.Whole(int64(r.End) - 1)})
			}
			return rows[:min(limit, len(rows))], nil
		})
		if err != nil || !slices.Equal(found, days) {
			t.Errorf("with a limit of %d: got %v (%v), want %v", limit, found, err, days)
		}
	}
}
