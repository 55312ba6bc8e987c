// Package traffic remembers recent queries by their shape, and how much each view is
// used. Its memory is bounded, and it keeps none of the values that queries filter on.
package traffic

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/internal/timerange"
	"decant/rewrite"
)

const (
	// MaxShapes is how many shapes are remembered.
	MaxShapes = 1000
	// Retention is how long a shape is remembered after its last query.
	Retention = 7 * timerange.Day
	// maxQueued queries wait to be counted, and none with more than maxQueuedSQL bytes.
	maxQueued, maxQueuedSQL = 2048, 64 << 10
)

// Query is one query, and how it was answered.
type Query struct {
	SQL     string
	Request rewrite.Request // with no Select if it could not be parsed
	Took    time.Duration
	// BrokerAnswered says that the query was forwarded straight to a broker, and that its servers ran it.
	BrokerAnswered bool
	// Views answered it, the main one first, or else Miss says why none did.
	Views     []*catalog.View
	RowsSaved int64
	Miss      *reason.Miss
}

// Log is the traffic of one instance. It is safe for concurrent use.
type Log struct {
	views     func() *catalog.Snapshot
	now       func() time.Time
	queue     chan Query
	uncounted atomic.Int64

	mu sync.Mutex
	// A burst of shapes that come once does not push out those that come often.
	shapes  *lru.TwoQueueCache[shapeKey, *Shape]
	usage   map[catalog.ID]*usage
	tables  map[pinot.TableName]minutes
	since   timerange.Instant
	unsaved bool
}

// New makes an empty Log for the views of a catalog.
func New(views func() *catalog.Snapshot, now func() time.Time) *Log {
	shapes, _ := lru.New2Q[shapeKey, *Shape](MaxShapes) // fails only on a bad size
	return &Log{
		views: views, now: now, queue: make(chan Query, maxQueued),
		shapes: shapes, usage: map[catalog.ID]*usage{}, tables: map[pinot.TableName]minutes{}, since: timerange.At(now()),
	}
}

// Note queues a query to be counted, and never waits. If the queue is full, the query
// is left uncounted.
func (l *Log) Note(q Query) {
	if len(q.SQL) > maxQueuedSQL {
		q.SQL, q.Request.Select = strings.Clone(q.SQL[:maxText]), nil
	}
	select {
	case l.queue <- q:
	default:
		l.uncounted.Add(1)
	}
}

// Uncounted is how many queries came faster than they could be counted.
func (l *Log) Uncounted() int64 { return l.uncounted.Load() }

// Add counts a query at once.
func (l *Log) Add(q Query) {
	defer l.lock()()
	l.count(&q)
}

// lock also counts what is queued, so that a reader sees every query that has been noted.
func (l *Log) lock() (unlock func()) {
	l.mu.Lock()
	for range len(l.queue) {
		q := <-l.queue
		l.count(&q)
	}
	return l.mu.Unlock
}

// valueless lists the reasons whose detail quotes no value of the query's filter.
var valueless = []reason.Code{
	reason.ColumnMissing, reason.AggregateMissing, reason.GrainTooCoarse, reason.NotWorthwhile, reason.UnknownColumn,
	reason.RewriteDisabled, reason.ViewTooOld, reason.Shadow,
}

func (l *Log) count(q *Query) {
	defer func() {
		if recover() != nil { // an odd query must not end the process
			l.uncounted.Add(1)
		}
	}()
	compound := compoundOf(q)
	s := l.shapeFor(q, compound)
	if s == nil {
		return
	}
	query := cmp.Or(q.Request.Select, compound)
	s.Count, s.Took = s.Count+1, s.Took+q.Took
	s.View, s.Reason, s.Detail = "", "", ""
	tally := Tally{Queries: 1}
	if len(q.Views) > 0 {
		s.View = q.Views[0].Name
		tally.Hits, tally.RowsSaved = 1, q.RowsSaved
		if onBroker, known := s.brokersTime(query, s.Seen); known {
			tally.Timed, tally.TimeSaved = 1, onBroker-q.Took
		}
	} else {
		s.countMiss(query, q)
	}
	l.countUsage(q, s.Tables, tally)
}

// shapeFor finds or adds a query's shape, and marks it as seen. It gives nil where shapeOf does.
func (l *Log) shapeFor(q *Query, compound *sql.Select) *Shape {
	s := shapeOf(q, compound)
	if s == nil {
		return nil
	}
	if known, ok := l.shapes.Get(s.key()); ok {
		known.Limit, known.Offset = s.Limit, s.Offset
		s = known
	} else {
		l.shapes.Add(s.key(), s)
	}
	s.Seen, l.unsaved = timerange.At(q.Request.Now), true
	return s
}

func (s *Shape) countMiss(query *sql.Select, q *Query) {
	s.Missed, s.Reason = s.Missed+1, q.Miss.Code
	if slices.Contains(valueless, s.Reason) && len(q.Miss.Detail) < maxText {
		s.Detail = q.Miss.Detail
	}
	if s.Specimen == "" {
		return
	}
	s.compare(query)
	span := longestSpan(query, s.Seen)
	if span > 0 {
		s.Bounded, s.Spanned = s.Bounded+1, s.Spanned+float64(span)
	}
	if q.BrokerAnswered && !slices.Contains(spoilsTiming, s.Reason) {
		s.noteTiming(query, q)
	}
}

// Shapes lists the shapes, those that took the most time first.
func (l *Log) Shapes() []Shape {
	defer l.lock()()
	return l.list()
}

func (l *Log) list() []Shape {
	shapes := []Shape{}
	for _, s := range l.shapes.Values() {
		if timerange.Span(timerange.At(l.now())-s.Seen) <= Retention {
			shapes = append(shapes, *s)
		} else {
			l.shapes.Remove(s.key())
		}
	}
	slices.SortFunc(shapes, func(a, b Shape) int {
		return cmp.Or(cmp.Compare(b.Took, a.Took), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Text, b.Text))
	})
	return shapes
}

// Visible keeps the shapes all of whose tables pass a check, which is asked once about
// each. Anyone can name a table on which the check fails, so that is an error only if
// it leaves nothing to show.
func Visible(shapes []Shape, may func(pinot.TableName) (bool, error)) ([]Shape, error) {
	verdicts := map[pinot.TableName]bool{}
	visible := []Shape{}
	var failure error
	for _, s := range shapes {
		allowed := true
		for _, table := range s.Tables {
			if _, asked := verdicts[table]; !asked {
				allows, err := may(table)
				verdicts[table], failure = allows, cmp.Or(failure, err)
			}
			allowed = allowed && verdicts[table]
		}
		if allowed {
			visible = append(visible, s)
		}
	}
	if len(visible) == 0 {
		return visible, failure
	}
	return visible, nil
}
