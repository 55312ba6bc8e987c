package rewrite

import (
	"context"
	"math"
	"slices"
	"strings"

	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// mostChangesNamed keeps the detail of a reason short.
const mostChangesNamed = 4

// closest gives the reason of the view that needs the fewest changes to serve the query, with all of those
// in its detail. Of two that need as many, it takes the one that got further. Every verdict has a Miss.
func (q *prepared) closest(ctx context.Context, verdicts []Verdict) *reason.Miss {
	misses := map[pinot.TableName]*reason.Miss{}
	for _, verdict := range verdicts {
		misses[verdict.View] = verdict.Miss
	}
	var best *reason.Miss
	var bestChanges []string
	fewest := math.MaxInt
	for _, status := range q.table.Views {
		miss := misses[status.Name]
		if status.Replaces != "" {
			continue
		}
		changes := []string{miss.Detail}
		count := math.MaxInt // no change to such a view would do
		if status.HasStates() && miss.Code != reason.NotChosen {
			changes = q.changesFor(ctx, status, miss)
			count = len(changes)
		}
		if best == nil || count < fewest || count == fewest && nearness(miss, count) > nearness(best, count) {
			best = miss
			bestChanges = changes
			fewest = count
		}
	}
	return &reason.Miss{Code: best.Code, Detail: strings.Join(bestChanges[:min(len(bestChanges), mostChangesNamed)], ", and ")}
}

// heldBack lists the reasons that lie in a view's state, and not in its definition.
var heldBack = []reason.Code{reason.RewriteDisabled, reason.Quarantined, reason.OnTrial, reason.ViewTooOld}

// nearness is progress, but it puts first a view that would serve the query if it were not held back.
func nearness(miss *reason.Miss, changes int) int {
	if changes == 1 && slices.Contains(heldBack, miss.Code) {
		return len(reason.All)
	}
	return progress(miss)
}

// progress is how far matching got before a miss.
func progress(miss *reason.Miss) int {
	if miss.Code == reason.NotChosen {
		return -1
	}
	return slices.IndexFunc(reason.All, func(entry reason.Entry) bool { return entry.Code == miss.Code })
}

// changesFor describes the miss of a view, and then whatever else its definition lacks.
func (q *prepared) changesFor(ctx context.Context, status *freshness.Status, miss *reason.Miss) []string {
	changes := []string{miss.Detail}
	if progress(miss) > progress(&reason.Miss{Code: reason.ShapeMismatch}) || miss.Code == reason.NullHandling || miss.Code == reason.BaseChanged {
		return changes // its definition has been matched, or cannot be
	}
	c := &candidate{Status: status, asked: timerange.Set{timerange.Always}}
	if status.Time != nil {
		c.asked = q.timing(status.Time.Column).asked
	}
	t := q.translator(c)
	t.otherMode = false
	note := func(err error) {
		if err != nil && len(changes) <= mostChangesNamed && !slices.Contains(changes, err.Error()) {
			changes = append(changes, err.Error())
		}
	}
	noteAll := func(e sql.Expr) {
		sql.Replace(e, func(e sql.Expr) sql.Expr {
			translated, err := t.node(e)
			note(err)
			return translated
		})
	}
	if ctx.Err() != nil {
		return changes
	}
	_, left, err := t.filter()
	note(err)
	if t.countsRowsWhere(left) == nil {
		for _, term := range left {
			noteAll(term)
		}
	}
	for _, key := range q.program.Query.Keys {
		if !t.quotientOfTime(key) {
			noteAll(key)
		}
	}
	for _, state := range q.program.States {
		if _, ok := t.read(state); !ok && len(changes) <= mostChangesNamed {
			note(t.missing(state))
		}
	}
	return changes
}
