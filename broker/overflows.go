package broker

import (
	"crypto/sha256"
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

func overflowKey(req *request) [sha256.Size]byte {
	return sha256.Sum256([]byte(string(req.table) + " " + req.queryOptions + " " + req.sql))
}

func (o overflows) note(req *request) { o.seen.Add(overflowKey(req), req.began) }

func (o overflows) recent(req *request) bool {
	at, ok := o.seen.Get(overflowKey(req))
	return ok && req.began.Sub(at) < 5*time.Minute
}
