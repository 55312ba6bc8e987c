package pinot

import (
	"context"

	"decant/internal/sql"
)

// AwaitTurn lets the client's users send one multi-stage query at a time, for quirk.SharesPlanner.
func (c *Client) AwaitTurn(ctx context.Context) (done func(), err error) {
	return func() { c.alone.Release(1) }, c.alone.Acquire(ctx, 1)
}

// Counter counts a table's rows that satisfy a filter, as one engine sees them.
type Counter interface {
	Count(ctx context.Context, table TableName, where sql.Expr) (int64, error)
	CountSegments(ctx context.Context, table TableName, names []string) (int64, error)
}

// MultiStage counts on the multi-stage engine. That sees a new segment only when the
// external view has it, while the single-stage engine sees it once a server does.
func (c *Client) MultiStage() Counter { return multiStageCounter{c} }

type multiStageCounter struct{ client *Client }

func (m multiStageCounter) Count(ctx context.Context, table TableName, where sql.Expr) (int64, error) {
	return m.client.count(ctx, table, where, Options{OptionNullHandling: "false", OptionMultiStage: "true"})
}

func (m multiStageCounter) CountSegments(ctx context.Context, table TableName, names []string) (int64, error) {
	return m.client.countSegments(ctx, table, names, Options{OptionNullHandling: "false", OptionMultiStage: "true"})
}
