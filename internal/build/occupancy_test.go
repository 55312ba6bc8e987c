package build

import (
	"slices"
	"testing"

	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/internal/timerange"
)

// someDays is the last millisecond of every other day.
func someDays() (days timerange.Set) {
	for i := range timerange.Instant(6) {
		days = append(days, timerange.Range{Start: firstDay + (2*i+1)*day - 1, End: firstDay + (2*i+1)*day})
	}
	return days
}

func rowsOfDays(days timerange.Set) (rows [][]pinot.Value) {
	for _, r := range days {
		rows = append(rows, []pinot.Value{pinot.Whole(int64(r.Start)), pinot.Whole(int64(r.End) - 1)})
	}
	return rows
}

func TestDaysAreReadPastALimitOnTheSizeOfReplies(t *testing.T) {
	days := someDays()
	found, err := readDays(timeexpr.Storable, maxSliceGroups, func(within timerange.Range) ([][]pinot.Value, error) {
		rows := rowsOfDays(days.Within(within))
		if len(rows) > 2 {
			return nil, pinot.ErrGroupsLost
		}
		return rows, nil
	})
	if err != nil || !slices.Equal(found, days) {
		t.Errorf("got %v (%v), want %v", found, err, days)
	}
}

func TestDaysAreReadPastTheBrokersLimit(t *testing.T) {
	days := someDays()
	for limit := 1; limit <= len(days)+1; limit++ {
		found, err := readDays(timeexpr.Storable, limit, func(within timerange.Range) ([][]pinot.Value, error) {
			rows := rowsOfDays(days.Within(within))
			return rows[:min(limit, len(rows))], nil
		})
		if err != nil || !slices.Equal(found, days) {
			t.Errorf("with a limit of %d: got %v (%v), want %v", limit, found, err, days)
		}
	}
}
