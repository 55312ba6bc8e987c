package pinot

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"decant/internal/timerange"
)

// Retention is how long after a segment's last row Pinot deletes the segment, for each
// half of a table that has such a limit.
type Retention map[TableType]timerange.Span

// clockSkew is how far the controller's clock may be ahead of Decant's.
const clockSkew = 10 * time.Minute

// MayHaveDropped reports whether a segment whose last row is of some time is old enough to be deleted.
// The half is empty if it is not known. Before a hybrid table's boundary only the OFFLINE half
// counts, since it has taken the place of any REALTIME rows.
func (r Retention) MayHaveDropped(half TableType, lastRow, boundary timerange.Instant, now time.Time) bool {
	if lastRow < boundary {
		half = Offline
	}
	for limited, period := range r {
		horizon := timerange.At(now.Add(clockSkew)) - timerange.Instant(period)
		if (half == "" || half == limited) && lastRow < horizon {
			return true
		}
	}
	return false
}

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

// KeepsRowsFor gives the time after which a table's rows may be gone, if it has a limit.
func (c *Client) KeepsRowsFor(ctx context.Context, name TableName) (period timerange.Span, limited bool, err error) {
	table, err := c.Table(ctx, name)
	if err != nil {
		return 0, false, err
	}
	limits, err := c.Retention(ctx, name)
	// In a hybrid table, the OFFLINE half takes the other's rows over.
	half := Realtime
	if table.Has(Offline) {
		half = Offline
	}
	period, limited = limits[half]
	return period, limited, err
}
