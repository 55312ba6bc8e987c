//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

// ledger changes a table, and records the broker's answers after each change, and
// Decant's throughout. Every query groups by day, and a day changes in one way only, so
// each day of a reply must be that day as the broker gave it at some moment.
type ledger struct {
	replicated
	queries  []string
	editions []edition

	noting   sync.Mutex
	attempts []attempt
}

// The days of the table. The first never changes, and the last is the newest bucket.
const (
	replacedDay = 1 + iota
	addedToDay
	swappedDay
	newestDay
	chaosDays
)

// edition is the table after one change. No query saw it before began, and none saw
// an earlier one after settled.
type edition struct {
	began, settled time.Time
	day            int64 // that changed
	replies        map[string]*answers.Reply
}

type attempt struct {
	query        string
	began, ended time.Time
	reply        *answers.Reply
	err          error
	interrupted  bool // its instance was ended meanwhile
}

func newLedger(t *testing.T, table replicated) *ledger {
	byDay := func(items, where string) string {
		return fmt.Sprintf("SELECT DATETRUNC('DAY', ts) AS d, %s FROM %s WHERE %s GROUP BY d ORDER BY d", items, table.name, where)
	}
	l := &ledger{replicated: table, queries: []string{
		table.totals(),
		byDay("SUM(amount), DISTINCTCOUNTHLL(id)", fmt.Sprint("ts < ", day0+newestDay*day)),
		byDay("AVG(amount), COUNT(*)", fmt.Sprintf("kind <> 'k1' AND ts > %d AND ts <= %d", day0+hour/2, day0+newestDay*day+2*hour)),
	}}
	l.record(t, time.Time{}, 0)
	return l
}

func (l *ledger) record(t *testing.T, began time.Time, changedDay int64) {
	e := edition{began: began, settled: time.Now(), day: changedDay, replies: map[string]*answers.Reply{}}
	for _, query := range l.queries {
		eventually(t, func() error {
			e.replies[query] = l.ask(t, answers.Query{SQL: query})
			return e.replies[query].Err()
		})
	}
	l.editions = append(l.editions, e)
}

func (l *ledger) changeData(ctx context.Context, t *testing.T, random *rand.Rand, longestPause time.Duration) {
	added, swapped := "", fmt.Sprint("day", swappedDay)
	for n := int64(1); idle(ctx, upTo(random, longestPause)); n++ {
		began, i := time.Now(), 1+random.Int64N(newestDay)
		segment, rows := fmt.Sprintf("day%d_%d", i, n), dayRows(i, n)
		switch {
		case i == replacedDay:
			segment = fmt.Sprint("day", i)
			l.push(t, segment, rows)
		case i == swappedDay:
			l.mergeSegments(t, []string{swapped}, segment, rows)
			swapped = segment
		case i == addedToDay && added != "":
			segment, rows, added = added, nil, ""
			l.deleteSegment(t, segment)
		case i == addedToDay:
			added = segment
			fallthrough
		default:
			l.push(t, segment, rows)
		}
		l.awaitEverywhere(t, segment, len(rows))
		l.record(t, began, i)
	}
}

func (l *ledger) note(a attempt) {
	l.noting.Lock()
	defer l.noting.Unlock()
	l.attempts = append(l.attempts, a)
}
