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

	"decant/internal/clock"
)

const (
	pulseInterval = time.Second
	pulseTimeout  = 3 * time.Second
)

var errSilent = errors.New("it fails its health check, which another broker passes")

// pulse is how a broker's health stands.
type pulse struct {
	silent bool
	// beating ends when the broker is next found silent.
	beating context.Context
	stop    context.CancelFunc
}

func newPulse(silent bool) pulse {
	beating, stop := context.WithCancel(context.Background())
	return pulse{silent, beating, stop}
}

// pulses is not changed in place.
type pulses map[url.URL]pulse

func (b *brokers) pulse(broker *url.URL) pulse {
	all := b.pulses.Load()
	if all != nil && (*all)[*broker].beating != nil {
		return (*all)[*broker]
	}
	return pulse{beating: context.Background()}
}

// WatchBrokers checks the brokers' health until ctx ends. A broker that is paused or
// cut off refuses no connection, and only this tells it from one with a slow query.
func (c *Client) WatchBrokers(ctx context.Context) {
	for {
		c.takePulses(ctx, pulseTimeout)
		if clock.Sleep(ctx, pulseInterval) != nil {
			return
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
	before := pulses{}
	for _, broker := range all {
		before[*broker] = c.brokers.pulse(broker)
		if before[*broker].stop == nil {
			before[*broker] = newPulse(false)
		}
	}
	c.brokers.pulses.Store(&before) // so that requests sent from here on hear the outcome
	healthy := make([]bool, len(all))
	var asking sync.WaitGroup
	for i, broker := range all {
		asking.Go(func() { healthy[i] = c.healthy(ctx, broker) })
	}
	asking.Wait()
	after := pulses{}
	for i, broker := range all {
		last := before[*broker]
		if healthy[i] || !slices.Contains(healthy, true) {
			after[*broker] = pulse{false, last.beating, last.stop}
		} else {
			after[*broker] = newPulse(true)
			defer last.stop()
		}
	}
	c.brokers.pulses.Store(&after)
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
