package pinot

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	pulseInterval = time.Second
	pulseTimeout  = 3 * time.Second
)

var errSilent = errors.New("it fails its health check, which another broker passes")

// pulse is a context that ends when a broker is found silent.
type pulse struct {
	context.Context
	stop context.CancelFunc
}

// pulses is not changed in place.
type pulses map[url.URL]pulse

func (b *brokers) pulse(broker *url.URL) context.Context {
	if all := b.pulses.Load(); all != nil {
		if p, ok := (*all)[*broker]; ok {
			return p.Context
		}
	}
	return context.Background()
}

// WatchBrokers checks the brokers' health until ctx ends. A broker that is paused or
// cut off refuses no connection, and only this tells it from one with a slow query.
func (c *Client) WatchBrokers(ctx context.Context) {
	for {
		c.takePulses(ctx, pulseTimeout)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pulseInterval):
		}
	}
}

// takePulses calls a broker silent only while another answers, since otherwise there
// is nothing better to do than to wait for it.
func (c *Client) takePulses(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	all := c.brokers.inTurn("")
	if len(all) < 2 {
		c.brokers.pulses.Store(nil)
		return
	}
	// Requests that are sent from here on must be able to hear the outcome.
	current := c.brokers.renewPulses(all, func(int) bool { return false })
	healthy := make([]bool, len(all))
	var asking sync.WaitGroup
	for i, broker := range all {
		asking.Go(func() { healthy[i] = c.healthy(ctx, broker) })
	}
	asking.Wait()
	another := slices.Contains(healthy, true)
	c.brokers.renewPulses(all, func(i int) bool { return healthy[i] || !another })
	for i, broker := range all {
		if !healthy[i] && another {
			current[*broker].stop()
		}
	}
}

// renewPulses gives a pulse to each broker that has none, or that has come back.
func (b *brokers) renewPulses(all []*url.URL, back func(int) bool) pulses {
	last, next := b.pulses.Load(), pulses{}
	for i, broker := range all {
		var p pulse
		if last != nil {
			p = (*last)[*broker]
		}
		if p.Context == nil || p.Err() != nil && back(i) {
			p.Context, p.stop = context.WithCancel(context.Background())
		}
		next[*broker] = p
	}
	b.pulses.Store(&next)
	return next
}

// healthy takes any reply but a server's error, since a gateway may hide the route.
func (c *Client) healthy(ctx context.Context, broker *url.URL) bool {
	request, err := c.newRequest(ctx, http.MethodGet, route{path: "/health"}, "", nil)
	if err != nil {
		return false
	}
	response, err := c.transport.RoundTrip(addressed(request, broker))
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is kept
	return response.StatusCode < http.StatusInternalServerError
}
