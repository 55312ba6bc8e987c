package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"decant/internal/pinot"
	"decant/internal/rel/timeexpr"
	"decant/rewrite"
)

// constants remembers what the broker made of the expressions that planning could not fold.
type constants struct {
	known *lru.Cache[[sha256.Size]byte, timeexpr.Constants]
}

func newConstants() constants {
	known, _ := lru.New[[sha256.Size]byte, timeexpr.Constants](1024) // fails only on a bad size
	return constants{known}
}

// fold asks the broker for the values of some constants. It gives none if that fails, which
// leaves the query to be forwarded. It takes at most a quarter of the query's time.
func (c constants) fold(ctx context.Context, client *pinot.Client, unfolded *rewrite.Unfolded, timeout time.Duration) timeexpr.Constants {
	query := unfolded.Query()
	key := sha256.Sum256(fmt.Append(nil, query.SQL, " ", query.Options, " ", unfolded.Settings.Release, " ", unfolded.Settings.Zone))
	if values, ok := c.known.Get(key); ok {
		return values
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(timeout, pinot.DefaultTimeout)/4)
	defer cancel()
	reply, err := client.Query(ctx, query)
	if err != nil {
		return nil
	}
	values := unfolded.Values(reply)
	c.known.Add(key, values)
	return values
}
