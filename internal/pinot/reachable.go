package pinot

import (
	"context"
	"sync"
	"sync/atomic"
)

// Reach says which of a cluster's services answer.
type Reach struct {
	Controller bool
	// Answering counts those of the Brokers that do.
	Brokers, Answering int
}

// Reach asks the controller and every known broker for their health, until ctx ends.
func (c *Client) Reach(ctx context.Context) Reach {
	brokers := c.brokers.inTurn("")
	var answering atomic.Int64
	var asking sync.WaitGroup
	for _, broker := range brokers {
		asking.Go(func() {
			if c.healthy(ctx, broker) {
				answering.Add(1)
			}
		})
	}
	controller := c.healthy(ctx, c.controller)
	asking.Wait()
	return Reach{Controller: controller, Brokers: len(brokers), Answering: int(answering.Load())}
}
