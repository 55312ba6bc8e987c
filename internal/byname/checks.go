package byname

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/access"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/rewrite"
)

// Check fails unless the caller may read the views, and they are fit to be read in any way.
func (r *Reader) Check(ctx context.Context, read *Read) error {
	if err := r.checkNames(ctx, read); err != nil {
		return err
	}
	views := read.stored()
	for _, view := range views {
		if err := r.checkRights(ctx, read, view); err != nil {
			return err
		}
		if err := checkSound(read.Snapshot, view); err != nil {
			return err
		}
	}
	if err := rewrite.CheckEstimates(read.Script.Query(), read.Request.Database, read.Snapshot, views); err != nil {
		return invalid(err)
	}
	return nil
}

func checkSound(snapshot *catalog.Snapshot, view *catalog.Entry) error {
	if err := cmp.Or(view.Broken(), snapshot.CheckQuarantine(view)); err != nil {
		return invalid(err)
	}
	if view.LastPass != 0 {
		return nil
	}
	if err := view.CheckGaps(); err != nil {
		return err
	}
	return refusal.Invalid.Errorf("view %[1]s has not been built yet; REFRESH MATERIALIZED VIEW %[1]s waits until it is", view.Name)
}

// checkRights checks the caller's right to each of a view's base tables.
func (r *Reader) checkRights(ctx context.Context, read *Read, view *catalog.Entry) error {
	for _, table := range read.Snapshot.BaseTables(view) {
		err := r.Access.Check(ctx, read.Caller, table)
		switch {
		case pinot.HasStatus(err, http.StatusUnauthorized):
			return refusal.Unauthenticated.Errorf("Pinot does not accept the credentials")
		case pinot.Denied(err) || errors.Is(err, access.ErrRowFilter):
			return refusal.Forbidden.Errorf("reading view %s needs the right to read all of its base tables", view.Name)
		case errors.Is(err, access.ErrUnproven) && r.holdsNothingGone(read.Snapshot, view):
			// The table is empty, so Pinot cannot show a row filter, and no row needs one.
		case err != nil:
			return fmt.Errorf("cannot check the right to read a base table of view %s: %w", view.Name, err)
		}
	}
	return nil
}

// holdsNothingGone reports whether the view has none of the rows that an emptied table had.
func (r *Reader) holdsNothingGone(snapshot *catalog.Snapshot, view *catalog.Entry) bool {
	edition := view.Edition()
	return edition == nil || len(edition.Buckets) == 0 || !view.ShowsGroups() && !view.AwaitsEdition() && r.upToDate(snapshot, view)
}

// upToDate reports whether a view and those that it reads have no stale bucket.
func (r *Reader) upToDate(snapshot *catalog.Snapshot, view *catalog.Entry) bool {
	return !slices.ContainsFunc(append(snapshot.Upstream(view.View), view), func(read *catalog.Entry) bool {
		return !read.Plain && r.Monitor.Status(read).Count(freshness.Stale) > 0
	})
}

// checkFaithful fails unless the stored rows are those that the definition gives under the query's options.
func (r *Reader) checkFaithful(ctx context.Context, read *Read, view *catalog.Entry) error {
	if err := view.CheckGaps(); err != nil {
		return err
	}
	for _, below := range append(read.Snapshot.Upstream(view.View), view) {
		if err := r.checkTimes(ctx, below); err != nil {
			return err
		}
	}
	if err := r.Upkeep.CheckTwins(ctx, view); err != nil {
		return err
	}
	options := read.Request.Options
	if !options.SetsNullHandling() {
		return nil
	}
	return r.checkNullMode(ctx, read.Snapshot, view, options.ReadsNulls(nil))
}
