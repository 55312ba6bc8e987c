package freshness

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"decant/internal/clock"
	"decant/internal/pinot/zookeeper"
)

// listener is a connection to Pinot's ZooKeeper, which hears of changes. It only says
// that something changed; what it was is read from the controller.
type listener struct {
	conn   *zk.Conn
	chroot string

	connected     chan struct{} // gets a signal for each new session
	subscriptions sync.Map      // whose keys are *subscription
}

const (
	// connectPatience is how long an address that the controller named is tried at a time.
	connectPatience = 15 * time.Second
	longestRetry    = 5 * time.Minute
)

// listen keeps a connection to Pinot's ZooKeeper until ctx ends, if one can be had.
func (m *Monitor) listen(ctx context.Context) {
	if m.ZooKeeper == "" && !m.DiscoverZooKeeper {
		return
	}
	for retry := time.Second; ctx.Err() == nil; retry = min(2*retry, longestRetry) {
		l, err := m.connect(ctx)
		if err == nil {
			m.listener.Store(l)
			m.pokeAll()
			<-ctx.Done()
			l.conn.Close()
			return
		}
		if retry == time.Second && ctx.Err() == nil {
			m.Log.Info("cannot watch Pinot's ZooKeeper, so the controller is asked for changes", "error", err)
		}
		_ = clock.Sleep(ctx, retry)
	}
}

func (m *Monitor) connect(ctx context.Context) (*listener, error) {
	if m.ZooKeeper != "" {
		return m.newListener(m.ZooKeeper)
	}
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	address, err := m.Client.ZooKeeperAddress(ctx)
	if err != nil {
		return nil, err
	}
	l, err := m.newListener(address)
	if err != nil {
		return nil, err
	}
	select {
	case <-l.connected:
		return l, nil
	case <-ctx.Done():
		l.conn.Close()
		return nil, errors.New("no answer from " + address)
	}
}

func (m *Monitor) newListener(address string) (*listener, error) {
	l := &listener{connected: make(chan struct{}, 1)}
	var err error
	l.conn, l.chroot, err = zookeeper.Listen(address, m.ZooKeeperTLS, m.Log, l.hear)
	return l, err
}

// hear is called for each event before any later reply is read, so a round trip
// proves that every earlier change has been counted.
func (l *listener) hear(event zk.Event) {
	if event.State == zk.StateHasSession {
		signal(l.connected)
	}
	for s := range l.subscriptions.Range {
		s.(*subscription).hear(event)
	}
}

// call makes a request that gives up when ctx ends. The client's own calls end only
// with an answer or with the connection.
func call[T any](ctx context.Context, request func() (T, error)) (T, error) {
	type outcome struct {
		reply T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		reply, err := request()
		done <- outcome{reply, err}
	}()
	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
