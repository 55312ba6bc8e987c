package refresh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// confirm waits until the brokers return the new parts whole, and checks that the
// bucket is not stale before it is published.
func (b *build) confirm(ctx context.Context) error {
	if err := b.awaitParts(ctx); err != nil {
		return err
	}
	if err := b.checkBoundary(ctx); err != nil {
		return err
	}
	return b.checkUnchanged(ctx)
}

// checkUnchanged needs a scan that began after the last read. Otherwise rows of a
// new upload could be published under the old CRC, and count as valid if that returns.
func (b *build) checkUnchanged(ctx context.Context) error {
	table, err := b.Monitor.CheckAfter(ctx, b.status.Base, b.lastRead)
	if err != nil {
		return unsettled("cannot check it after the build: %v", err)
	}
	if table.Inventory == b.status.Inventory {
		return nil
	}
	if cause := b.status.Recompare(b.bucket, table.Inventory); cause != "" && cause != freshness.NullFound {
		return unsettled("%s during the build", cause)
	}
	listed := loadedKeys(table.Inventory)
	for _, segment := range b.read {
		if !listed[loadedKey{segment.Hash, segment.Refreshed}] {
			return unsettled("segment %s was uploaded again during the build", segment.Name)
		}
	}
	return nil
}

// routePatience is how long brokers get to serve new parts before Decant asks the controller why they do not.
const routePatience = 5 * time.Second

var errShort = errors.New("some rows are missing")

func (b *build) awaitParts(ctx context.Context) error {
	if len(b.bucket.Parts) == 0 || slices.Equal(b.bucket.Parts, b.old.Parts) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, settleTime) // the wait holds a slot that other buckets need
	defer cancel()
	table, inquiry := b.status.Storage.Table, b.Now().Add(routePatience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		failure := b.checkParts(ctx)
		if failure == nil {
			return nil
		}
		if b.Now().After(inquiry) {
			if err := b.inquire(ctx, failure); err != nil {
				return err
			}
			inquiry = b.Now().Add(2 * routePatience)
		}
		if err := sleep(ctx, pause); err != nil {
			return fmt.Errorf("the brokers do not serve the new parts of %s (%v): %w", table, failure, err) //nolint:errorlint // the wait failed, whatever the last check did
		}
	}
}

// inquire mends a missing route, and fails if the parts have been deleted, so that waiting is futile.
func (b *build) inquire(ctx context.Context, failure error) error {
	table := b.status.Storage.Table
	present, err := b.Client.SegmentNames(ctx, table, pinot.Offline)
	gone := func(name string) bool { return !slices.Contains(present, name) }
	if pinot.HasStatus(err, http.StatusNotFound) || err == nil && slices.ContainsFunc(catalog.PartNames(b.bucket), gone) {
		return unsettled("a new part was deleted before it was served")
	}
	if pinot.HasCode(failure, pinot.CodeNoRoute) {
		b.Log.Info("no broker routes the view's table yet; assigning them again", "table", table, "error", b.Client.AssignBrokers(ctx, table))
	}
	return nil
}

// checkParts fails unless a broker returns the new parts whole, and none returns them short.
func (b *build) checkParts(ctx context.Context) error {
	table, parts := b.status.Storage.Table, pinot.InSegments(catalog.PartNames(b.bucket))
	want := b.bucket.StoredRows()
	whole, failure := false, errors.New("no broker is known")
	for _, broker := range b.Client.EachBroker(table) {
		rows, err := broker.Count(ctx, table, parts)
		if err != nil { // it is down or serves other tenants
			if !pinot.HasCode(failure, pinot.CodeNoRoute) { // which can be mended
				failure = err
			}
			continue
		}
		if whole = rows == want; whole && b.hasMultiStage(ctx) { // which may be turned off, and then fails
			rows, err = broker.MultiStage().Count(ctx, table, parts)
			whole = err != nil || rows == want
		}
		if !whole {
			return errShort
		}
	}
	if whole {
		return nil
	}
	return failure
}
