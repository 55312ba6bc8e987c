package pinot

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"decant/internal/timerange"
)

// Retention is how long after a segment's last row Pinot deletes the segment, for each
// half of a table that has such a limit.
type Retention map[TableType]timerange.Span

// Retention reads a table's limits as they are now. A missing table has none.
func (c *Client) Retention(ctx context.Context, name TableName) (Retention, error) {
	var halves map[TableType]struct {
		SegmentsConfig  struct{ RetentionTimeUnit, RetentionTimeValue, SegmentPushType string }
		IngestionConfig struct {
			BatchIngestionConfig struct{ SegmentIngestionType string }
		}
	}
	if err := unlessNotFound(c.get(ctx, name.route("/tables/", "", nil), &halves)); err != nil {
		return nil, err
	}
	retention := Retention{}
	for half, config := range halves {
		segments := config.SegmentsConfig
		ingestion := cmp.Or(config.IngestionConfig.BatchIngestionConfig.SegmentIngestionType, segments.SegmentPushType, "APPEND")
		if half == Offline && !strings.EqualFold(ingestion, "APPEND") {
			continue // Pinot applies no retention to a table that is replaced whole
		}
		// Pinot ignores a limit that it cannot read.
		unit, known := ParseUnit(strings.ToUpper(segments.RetentionTimeUnit))
		count, err := strconv.ParseInt(segments.RetentionTimeValue, 10, 64)
		if known && err == nil {
			retention[half] = timerange.Span(unit.Instant(count))
		}
	}
	return retention, nil
}
