package build

import (
	"context"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/sql"
	"decant/internal/storage"
)

// stateBuilder builds a view that stores states. It counts the rows of named segments, and
// then requires the groups that it reads to account for each of them.
type stateBuilder struct{}

// checkView has nothing to check, since a query reads from the base table what no bucket holds.
func (stateBuilder) checkView(context.Context, *freshness.Status) error { return nil }

func (stateBuilder) compute(ctx context.Context, a *attempt) error {
	if err := checkTimestampIndex(ctx, a.source, a.bucket.Range); err != nil {
		return err
	}
	if err := countRows(ctx, a); err != nil {
		return err
	}
	if a.bucket.MatchedRows == a.old.MatchedRows {
		a.bucket.Parts = a.old.Parts
	} else if err := a.keepNull(writeCounted(ctx, a)); err != nil {
		return err
	}
	if err := a.awaitParts(ctx); err != nil {
		return err
	}
	if err := checkBoundary(ctx, a.source.broker, a.status.Inventory); err != nil {
		return err
	}
	return a.checkUnchanged(ctx, a.bucket)
}

// countRows finds how many rows the build must account for.
func countRows(ctx context.Context, a *attempt) error {
	if err := a.source.checkServed(ctx, a.source.segments); err != nil {
		return err
	}
	where := a.source.filter(a.bucket.Range)
	all, err := a.source.count(ctx, where, false)
	if err != nil {
		return err
	}
	matched := all
	if a.status.Filter.Expr != nil || a.status.NullHandling {
		matched, err = a.source.count(ctx, sql.Apply(sql.And, where, a.status.Filter.Expr), a.status.NullHandling)
		if err != nil {
			return err
		}
	}
	a.bucket.SourceRows = a.old.SourceRows + all
	a.bucket.MatchedRows = a.old.MatchedRows + matched
	return checkStillRouted(ctx, a.source.broker, a.status.Inventory.Table, a.source.segments)
}

// writeCounted stores the bucket's groups, and fails unless they stand for the rows that were counted.
func writeCounted(ctx context.Context, a *attempt) error {
	writer, matched, err := writeGroups(ctx, a)
	switch {
	case err != nil:
		return err
	case matched < a.bucket.MatchedRows && a.status.Inventory.Table.Upsert():
		// Rows were superseded, or else the read missed some. Live counts only fall, so
		// this one keeps the bucket's proof from holding; maxStaleness may still use it.
		a.bucket.SourceRows++
	case matched != a.bucket.MatchedRows:
		return pinot.Unsettled("read %d rows where %d were counted", matched, a.bucket.MatchedRows)
	}
	return writer.Flush(ctx)
}

// writeGroups reads the bucket's groups into a writer, which is yet to be flushed. It also
// gives the number of the base table's rows that they stand for.
func writeGroups(ctx context.Context, a *attempt) (writer *storage.Writer, matched int64, err error) {
	reader, err := preparedReader(ctx, a)
	if err != nil {
		return nil, 0, err
	}
	writer = a.store.NewWriter(a.status.View, a.bucket, reader.layout.columns, reader.release)
	err = reader.readAll(ctx, a.lastRows(), func(ctx context.Context, v *values) error {
		return reader.layout.write(ctx, writer, v)
	})
	return writer, reader.matched, err
}

// preparedReader gives a reader of groups that are to be stored.
func preparedReader(ctx context.Context, a *attempt) (*groupReader, error) {
	reader, err := newGroupReader(a)
	if err != nil {
		return nil, err
	}
	if err := reader.findNulls(ctx); err != nil {
		return nil, err
	}
	reader.allowForStoredSketches(ctx)
	return reader, nil
}
