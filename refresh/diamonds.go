package refresh

import (
	"errors"
	"slices"
	"time"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
)

// A diamond is a view that reads another by two ways. It is built only while both ways are up to date with
// the same edition. If that edition gave way to the next as soon as it could, they might never be.

// diamondPatience is how long a view waits for the diamonds that read it. It does not wait for one that is failing.
const diamondPatience = 2 * time.Minute

// awaitsDiamonds reports whether a view's edition has yet to reach a view that reads it by several ways.
func (w *worker) awaitsDiamonds(status *freshness.Status, now time.Time) bool {
	snapshot := w.config.Catalog.Snapshot()
	if len(snapshot.StackedOn(w.id)) < 2 || now.Sub(status.LastPass.Time()) >= diamondPatience {
		return false
	}
	readers := snapshot.Readers(status.Entry)
	between := func(view *catalog.Entry) bool { return !view.Plain && slices.Contains(readers, view) }
	lagging := func(view *catalog.Entry) bool {
		return between(view) && behind(w.config.Monitor.Status(view), now)
	}
	stuck := func(view *catalog.Entry) bool {
		return between(view) && (!follows(view.View, w.config.Cron) ||
			len(view.Gaps) > 0 || view.Broken() != nil || w.config.Monitor.Status(view).Problem != nil)
	}
	return slices.ContainsFunc(readers, func(reader *catalog.Entry) bool {
		_, inputs := snapshot.Sources(reader.WholeInputs...)
		ways := slices.DeleteFunc(inputs, func(input *catalog.Entry) bool { return input.ID != w.id && !between(input) })
		diamond := append(snapshot.Upstream(reader.View), reader)
		return len(ways) > 1 && !reader.Plain && !slices.ContainsFunc(diamond, stuck) && slices.ContainsFunc(diamond, lagging)
	})
}

// awaitsSides reports whether a diamond's ways have yet to agree. A pass could then only fail, and rest for longer each time.
func (w *worker) awaitsSides(status *freshness.Status) bool {
	return errors.Is(w.checkInputViews(status), pinot.ErrUnsettled)
}
