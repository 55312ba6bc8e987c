package console

import (
	"context"
	"io"
	"strconv"
	"sync"
	"time"

	"decant/internal/clock"
	"decant/internal/console/progress"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// watchRefresh shows the progress of a statement, if it is a REFRESH, until stop is called.
func (c *Client) watchRefresh(ctx context.Context, statement string, out io.Writer) (stop func()) {
	view := refreshedView(statement, c.header.Get(pinot.DatabaseHeader))
	if view == "" {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		bar := progress.New(out, "buckets built")
		defer bar.Close()
		for clock.Sleep(ctx, 250*time.Millisecond) == nil {
			bar.Set(c.bucketsBuilt(ctx, view))
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func refreshedView(statement, database string) pinot.TableName {
	script, err := sql.Parse(statement)
	if err != nil {
		return ""
	}
	refresh, ok := script.Statement.(*sql.RefreshView)
	if !ok {
		return ""
	}
	name, _ := pinot.ResolveName(refresh.Name, database) // Decant will say what is wrong
	return name
}

// bucketsBuilt gives zeros when it cannot tell.
func (c *Client) bucketsBuilt(ctx context.Context, name pinot.TableName) (done, total int) {
	views, err := c.Views(ctx)
	if err != nil {
		return c.bucketsValid(ctx, name)
	}
	for _, view := range views {
		if view.Name.Fold() == name.With(pinot.Offline).Fold() {
			return view.Progress.Done, view.Progress.Total
		}
	}
	return 0, 0
}

// bucketsValid is the nearest that the port for queries can tell.
func (c *Client) bucketsValid(ctx context.Context, name pinot.TableName) (valid, total int) {
	result, err := c.execute(ctx, (&sql.ShowViews{Database: name.SQL().Database}).String())
	if err != nil {
		return 0, 0
	}
	for _, row := range result.ResultTable.Rows {
		cells := map[string]string{}
		for i, column := range result.ResultTable.DataSchema.ColumnNames {
			cells[column] = cellText(row[i])
		}
		if pinot.TableName(cells["name"]).Fold() == pinot.TableName(name.Bare()).Fold() {
			valid, _ = strconv.Atoi(cells["validBuckets"])
			stale, _ := strconv.Atoi(cells["staleBuckets"])
			return valid, valid + stale
		}
	}
	return 0, 0
}
