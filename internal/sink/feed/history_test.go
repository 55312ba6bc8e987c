package feed

import (
	"testing"
	"time"

	"decant/internal/pinot"
	"decant/internal/timerange"
)

func TestALongerBucketDoesNotTakeThePlaceOfHistory(t *testing.T) {
	first := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	start := timerange.At(first)
	firstDay := Copy{Label: LabelAt(start), From: Provenance{End: timerange.At(first.AddDate(0, 0, 1)), Segment: "gone"}, Final: true}
	month := &Bucket{
		Label: LabelAt(start), Range: timerange.Range{Start: start, End: timerange.At(first.AddDate(0, 1, 0))},
		Segments: func() ([]pinot.Segment, bool) { return nil, true },
	}
	if _, err := (Origin{}).IsFinal(firstDay, month, first.AddDate(0, 0, 20)); err == nil {
		t.Error("the open month may overwrite its first day")
	}
	if final, err := (Origin{}).IsFinal(firstDay, month, first.AddDate(0, 1, 1)); !final || err != nil {
		t.Errorf("after the month, the first day is final: %t, %v", final, err)
	}
}
