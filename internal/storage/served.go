package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/clock"
	"decant/internal/pinot"
)

// routePatience is how long brokers get to serve new parts before Decant asks the controller why they do not.
const routePatience = 5 * time.Second

var errShort = errors.New("some rows are missing")

// AwaitServed waits until the brokers return a bucket's new parts whole. With multiStage set,
// that engine must return them too.
func (s *Store) AwaitServed(ctx context.Context, view *catalog.View, bucket *catalog.Bucket, multiStage bool) error {
	ctx, cancel := context.WithTimeout(ctx, pinot.SettleTime) // the wait holds a slot that other buckets need
	defer cancel()
	table := view.Storage.Table
	inquiry := s.now().Add(routePatience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		failure := s.checkParts(ctx, table, bucket, multiStage)
		if failure == nil {
			return nil
		}
		if s.now().After(inquiry) {
			if err := s.inquire(ctx, table, bucket, failure); err != nil {
				return err
			}
			inquiry = s.now().Add(2 * routePatience)
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return fmt.Errorf("the brokers do not serve the new parts of %s (%v): %w", table, failure, err) //nolint:errorlint // the wait failed, whatever the last check did
		}
	}
}

// inquire mends a missing route, and fails if the parts have been deleted, so that waiting is futile.
func (s *Store) inquire(ctx context.Context, table pinot.TableName, bucket *catalog.Bucket, failure error) error {
	present, err := s.client.SegmentNames(ctx, table, pinot.Offline)
	gone := func(name string) bool { return !slices.Contains(present, name) }
	if pinot.HasStatus(err, http.StatusNotFound) || err == nil && slices.ContainsFunc(catalog.SegmentNames(bucket), gone) {
		return pinot.Unsettled("a new part was deleted before it was served")
	}
	if pinot.HasCode(failure, pinot.CodeNoRoute) {
		s.log.Info("no broker routes the view's table yet; assigning them again", "table", table, "error", s.client.AssignBrokers(ctx, table))
	}
	return nil
}

// checkParts fails unless a broker returns the new parts whole, and none returns them short.
func (s *Store) checkParts(ctx context.Context, table pinot.TableName, bucket *catalog.Bucket, multiStage bool) error {
	parts := catalog.InParts(bucket.Parts...)
	want := bucket.StoredRows()
	whole := false
	failure := errors.New("no broker is known")
	for _, broker := range s.client.EachBroker(table) {
		rows, err := broker.Count(ctx, table, parts)
		if err != nil { // it is down or serves other tenants
			if !pinot.HasCode(failure, pinot.CodeNoRoute) { // which can be mended
				failure = err
			}
			continue
		}
		whole = rows == want
		if whole && multiStage { // which may be turned off, and then fails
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
