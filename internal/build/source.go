package build

import (
	"context"
	"strconv"
	"time"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// source is the segments of the base table that an attempt reads, and the one broker that
// it asks, so that every query sees one routing table.
type source struct {
	status   *freshness.Status
	segments []freshness.Segment
	// scope, if set, keeps the rows to read in place of the segments' names.
	scope   sql.Expr
	broker  *pinot.Session
	options pinot.Options
	now     func() time.Time
	// lastRead is when the view's inputs last answered.
	lastRead time.Time
}

func (s *source) noteRead() { s.lastRead = s.now() }

// filter keeps the segments' rows in a range.
func (s *source) filter(r timerange.Range) sql.Expr {
	return sql.Apply(sql.And, s.status.TimeFilter(timerange.Set{r}), s.rows())
}

// rows keeps the source's rows, of any time.
func (s *source) rows() sql.Expr {
	if s.scope != nil {
		return s.scope
	}
	return pinot.InSegments(freshness.Names(s.segments))
}

// count counts rows of the base table, with or without null handling.
func (s *source) count(ctx context.Context, where sql.Expr, nulls bool) (int64, error) {
	count := &sql.Select{Items: []sql.SelectItem{{Expr: sql.Fn("COUNT", &sql.Star{})}}, From: s.status.Base.Source(), Where: where}
	if nulls { // a lone COUNT(*) lets nulls through some filters
		count.Items = append(count.Items, sql.SelectItem{Expr: sql.Fn("COUNT", pinot.SegmentName)})
	}
	options := s.options.With(pinot.OptionNullHandling, strconv.FormatBool(nulls))
	rows, err := s.broker.Select(ctx, pinot.Query{Table: s.status.Base, SQL: count.String(), Options: options})
	s.noteRead()
	if err != nil || len(rows) == 0 {
		return 0, err
	}
	return rows[0][0].Int(), nil
}

// checkServed fails unless the broker serves some sealed segments whole, and divides a
// hybrid table where the inventory says.
func (s *source) checkServed(ctx context.Context, sealed []freshness.Segment) error {
	if err := checkServed(ctx, s.broker, s.status.Inventory.Table, sealed); err != nil {
		return err
	}
	return checkBoundary(ctx, s.broker, s.status.Inventory)
}
