package pinot

import (
	"encoding/json"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// blameTime is how long after a query of Decant's own a caller's refusal may be due to it.
	blameTime = 5 * time.Second
	// cautionTime is how long Decant holds back after a refusal under a quota whose size
	// it does not know, such as a database's.
	cautionTime = 30 * time.Second
	// backgroundShare is the part of a quota that builds and probes may use, if that is
	// more than one query a second. Clients that go straight to the brokers need the rest.
	backgroundShare = 0.2
)

// quota follows how much is left of a table's query quota. Brokers keep a bucket of
// tokens that holds one second's worth and one more, and take a token for each query.
// Callers' queries come first: plans leave half of the bucket to them, and work in the
// background takes a token only when the bucket is full.
type quota struct {
	mu sync.Mutex
	// bucket mirrors the brokers'. It is nil if the table's config states no quota.
	bucket *rate.Limiter
	// background limits the work that no caller waits for.
	background *rate.Limiter

	lastSpent   time.Time // on a query of Decant's own
	lastRefused time.Time
}

// set states the quota in queries a second. Zero is none.
func (q *quota) set(perSecond float64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case perSecond <= 0:
		q.bucket = nil
		q.background = nil
	case q.bucket == nil || q.bucket.Limit() != rate.Limit(perSecond):
		q.bucket = rate.NewLimiter(rate.Limit(perSecond), int(perSecond)+1)
		q.background = rate.NewLimiter(rate.Limit(max(backgroundShare*perSecond, 1)), int(perSecond/2)+1)
	}
}

// takeForCaller counts a forwarded query. It reports whether Decant may be to blame if
// the broker refuses that query.
func (q *quota) takeForCaller(now time.Time) (mayBeBlamed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bucket != nil {
		q.bucket.AllowN(now, 1) // it is sent in any case
	}
	return now.Sub(q.lastSpent) < blameTime
}

// takeAtOnce counts a query of Decant's own that is sent in a caller's place.
func (q *quota) takeAtOnce(now time.Time) {
	q.takeForCaller(now)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastSpent = now
}

// takeForPlan takes the tokens for some queries, if they can all be spared at once.
func (q *quota) takeForPlan(now time.Time, queries int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bucket == nil {
		if now.Sub(q.lastRefused) < cautionTime {
			return false
		}
	} else {
		if q.bucket.TokensAt(now)-float64(queries) < float64(q.bucket.Limit())/2 {
			return false
		}
		q.bucket.AllowN(now, queries)
	}
	q.lastSpent = now
	return true
}

// takeForBackground takes a token and gives zero, or says how long to wait before asking again.
func (q *quota) takeForBackground(now time.Time) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	var wait time.Duration
	if q.bucket != nil {
		wait = max(timeUntil(q.bucket, now, q.bucket.Burst()), timeUntil(q.background, now, 1))
	} else if now.Sub(q.lastRefused) < cautionTime {
		wait = time.Second - min(now.Sub(q.lastSpent), now.Sub(q.lastRefused))
	}
	if wait > 0 {
		return wait
	}
	if q.bucket != nil {
		q.bucket.AllowN(now, 1)
		q.background.AllowN(now, 1)
	}
	q.lastSpent = now
	return 0
}

// timeUntil is how long a bucket takes to hold that many tokens.
func timeUntil(bucket *rate.Limiter, now time.Time, tokens int) time.Duration {
	missing := float64(tokens) - bucket.TokensAt(now)
	return time.Duration(missing / float64(bucket.Limit()) * float64(time.Second))
}

// noteRefusal empties the bucket, as a broker's is empty. Others draw on it too.
func (q *quota) noteRefusal(now time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastRefused = now
	if q.bucket != nil {
		q.bucket.AllowN(now, int(q.bucket.TokensAt(now)))
	}
}

// quotas holds the quota of each table that Decant has asked about.
type quotas struct {
	byTable sync.Map // TableName to *quota
}

func quotaKey(table TableName) TableName {
	name, _ := table.SplitType()
	return name.Fold()
}

// learn takes a table's quota from the configs of its halves. A query takes a token of each.
func (all *quotas) learn(table TableName, halves map[TableType]json.RawMessage) {
	least := math.Inf(1)
	for _, half := range halves {
		var config struct {
			Quota struct{ MaxQueriesPerSecond json.Number }
		}
		_ = json.Unmarshal(half, &config) // a quota that cannot be read shows by its refusals
		perSecond, err := config.Quota.MaxQueriesPerSecond.Float64()
		if err == nil && perSecond > 0 {
			least = min(least, perSecond)
		}
	}
	if least <= math.MaxInt32 {
		all.of(table).set(least)
	} else if q := all.followed(table); q != nil {
		q.set(0)
	}
}

// of gives a table's quota, and starts to follow it if need be.
func (all *quotas) of(table TableName) *quota {
	known, _ := all.byTable.LoadOrStore(quotaKey(table), &quota{})
	return known.(*quota)
}

// followed gives nil for a table that Decant has never asked about.
func (all *quotas) followed(table TableName) *quota {
	known, _ := all.byTable.Load(quotaKey(table))
	q, _ := known.(*quota)
	return q
}
