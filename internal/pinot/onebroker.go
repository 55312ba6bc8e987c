package pinot

import (
	"context"
	"errors"
	"sync"
)

// BrokerID is the name that a broker gives itself in its replies. Old brokers give none.
type BrokerID string

// ErrOtherBroker says that queries which must see one routing table reached several brokers.
var ErrOtherBroker = errors.New("the broker's URL leads to several brokers, which may not route the same segments; " +
	"name each broker with a --broker of its own")

// triesForOneBroker is how often a query is sent in the hope of reaching the right broker.
const triesForOneBroker = 8

// OnOneBroker makes all the queries that run under the context come from the broker that
// answered the first of them. A pinned client cannot promise that, since its URL may be a
// load balancer's. A query that reaches another broker is sent again, and in the end
// fails with ErrOtherBroker.
func OnOneBroker(ctx context.Context) context.Context {
	return context.WithValue(ctx, firstBrokerKey{}, &firstBroker{})
}

type firstBrokerKey struct{}

type firstBroker struct {
	once sync.Once
	id   BrokerID
}

// acceptsBroker reports whether a query under ctx may take its reply from a broker.
func acceptsBroker(ctx context.Context, id BrokerID) bool {
	first, required := ctx.Value(firstBrokerKey{}).(*firstBroker)
	if !required {
		return true
	}
	first.once.Do(func() { first.id = id })
	return first.id == id
}

// BrokersGiven reports whether the brokers' URLs were given, and not discovered.
func (c *Client) BrokersGiven() bool { return len(c.brokers.fixed) > 0 }
