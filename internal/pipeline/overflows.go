package pipeline

import (
	"crypto/sha256"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// overflows remembers the queries that had too many groups to merge, or a block whose rows were
// of no use, so that a dashboard does not pay for the attempt at each refresh.
type overflows struct {
	seen *lru.Cache[[sha256.Size]byte, overflow]
}

type overflow struct {
	at  time.Time
	why error
}

func newOverflows() overflows {
	seen, _ := lru.New[[sha256.Size]byte, overflow](1024) // fails only on a bad size
	return overflows{seen}
}

// overflowKey goes by the tree, so that it is the same for a query and for its EXPLAIN.
func overflowKey(q *Query) [sha256.Size]byte {
	return sha256.Sum256(fmt.Append(nil, q.Table, " ", q.QueryOptions, " ", q.Script.Options, " ", q.Script.Query()))
}

func (o overflows) note(q *Query, why error) {
	o.seen.Add(overflowKey(q), overflow{q.Request.Now, why})
}

// recent gives the reason that was noted for a query, unless that was long ago.
func (o overflows) recent(q *Query) error {
	if o.seen.Len() == 0 {
		return nil // which spares printing the query
	}
	seen, ok := o.seen.Get(overflowKey(q))
	if !ok || q.Request.Now.Sub(seen.at) >= 5*time.Minute {
		return nil
	}
	return seen.why
}
