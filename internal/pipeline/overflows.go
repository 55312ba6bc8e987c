package pipeline

import (
	"crypto/sha256"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// overflows remembers the queries that had too many groups to merge, so that a
// dashboard does not pay for the attempt at each refresh.
type overflows struct {
	seen *lru.Cache[[sha256.Size]byte, time.Time]
}

func newOverflows() overflows {
	seen, _ := lru.New[[sha256.Size]byte, time.Time](1024) // fails only on a bad size
	return overflows{seen}
}

// overflowKey goes by the tree, so that it is the same for a query and for its EXPLAIN.
func overflowKey(q *Query) [sha256.Size]byte {
	return sha256.Sum256(fmt.Append(nil, q.Table, " ", q.QueryOptions, " ", q.Script.Options, " ", q.Script.Query()))
}

func (o overflows) note(q *Query) { o.seen.Add(overflowKey(q), q.Request.Now) }

func (o overflows) recent(q *Query) bool {
	if o.seen.Len() == 0 {
		return false // which spares printing the query
	}
	at, ok := o.seen.Get(overflowKey(q))
	return ok && q.Request.Now.Sub(at) < 5*time.Minute
}
