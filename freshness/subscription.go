package freshness

import (
	"context"
	"errors"
	"path"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"decant/internal/clock"
	"decant/internal/pinot"
)

// subscription watches the znodes of one table, and counts their changes. Nothing waits
// for its goroutines, which end with their next answer or with the connection.
type subscription struct {
	*listener
	znodes
	sealed  func(segment string) bool // whether the last inventory has a stream's segment as sealed
	changed func()                    // asks for a scan
	stop    context.CancelFunc

	changes [scopes]atomic.Uint64
	unset   atomic.Int64 // watches that are not in place
}

func (l *listener) subscribe(ctx context.Context, z znodes, sealed func(string) bool, changed func()) *subscription {
	z.cluster = l.chroot + z.cluster
	ctx, stop := context.WithCancel(ctx)
	s := &subscription{listener: l, znodes: z, sealed: sealed, changed: changed, stop: stop}
	l.subscriptions.Store(s, nil)
	for _, znode := range z.records() {
		s.watchNode(ctx, znode)
	}
	s.follow(ctx, z.liveInstances(), func() (<-chan zk.Event, error) {
		_, fired, err := s.children(z.liveInstances())
		return fired, err
	})
	for _, half := range halves {
		// An upload under an old name writes only the segment's own znode.
		s.watchChildren(ctx, z.segments(half))
	}
	return s
}

func (s *subscription) close() {
	if s != nil {
		s.stop()
		s.subscriptions.Delete(s)
	}
}

// hear counts an event if it concerns the table. Changes may be missed between sessions.
func (s *subscription) hear(event zk.Event) {
	switch {
	case event.Type == zk.EventSession:
		s.count(s.cluster)
		if event.State == zk.StateHasSession {
			s.changed()
		}
	case s.concern(event.Path):
		s.count(event.Path)
	}
}

func (s *subscription) count(znode string) {
	s.changes[Everything].Add(1)
	if !s.isProgress(znode) {
		s.changes[SealedOnly].Add(1)
	}
}

func (s *subscription) counts() [scopes]uint64 {
	return [scopes]uint64{Everything: s.changes[Everything].Load(), SealedOnly: s.changes[SealedOnly].Load()}
}

// isProgress reports whether a znode is one that a stream changes as it commits.
func (s *subscription) isProgress(znode string) bool {
	stream := s.segments(pinot.Realtime)
	if path.Dir(znode) == stream {
		return !s.sealed(path.Base(znode))
	}
	return znode == stream || znode == s.idealState(pinot.Realtime)
}

// live reports whether a change would be heard.
func (s *subscription) live() bool {
	return s != nil && s.conn.State() == zk.StateHasSession && s.unset.Load() == 0
}

// catchUp makes a round trip, which every earlier event arrives before. A connection
// that is cut off in silence looks live for most of a session.
func (s *subscription) catchUp(ctx context.Context) error {
	if s.conn.State() != zk.StateHasSession {
		return zk.ErrConnectionClosed
	}
	_, err := call(ctx, func() (string, error) { return s.conn.Sync(s.cluster) })
	return err
}

// heard is a mark: how many changes a subscription had counted.
type heard struct {
	subscription *subscription
	changes      [scopes]uint64
}

// takeMark also gives the live instances as this ZooKeeper has them, by which it can be
// told from another one that has a cluster of the same name.
func (s *subscription) takeMark(ctx context.Context) (*heard, pinot.Znode, error) {
	err := s.catchUp(ctx)
	if err != nil {
		return nil, pinot.Znode{}, err
	}
	h := &heard{s, s.counts()}
	if !s.live() {
		return nil, pinot.Znode{}, errors.New("some watches are not in place")
	}
	instances, err := call(ctx, func() (pinot.Znode, error) {
		_, stat, err := s.conn.Get(s.liveInstances())
		if err != nil {
			return pinot.Znode{}, err
		}
		return pinot.Znode{Created: pinot.Zxid(stat.Czxid), DataChanged: pinot.Zxid(stat.Mzxid), ChildrenChanged: pinot.Zxid(stat.Pzxid)}, nil
	})
	return h, instances, err
}

func (h *heard) holds(ctx context.Context, scope Scope) (bool, error) {
	err := h.subscription.catchUp(ctx)
	return err == nil && h.subscription.changes[scope].Load() == h.changes[scope], err
}

// follow sets a one-shot watch over and over, in the background. It counts a change
// after each setting, so that none falls between two watches or into a lost session.
func (s *subscription) follow(ctx context.Context, znode string, set func() (<-chan zk.Event, error)) {
	s.unset.Add(1)
	go func() {
		for {
			fired := setWatch(ctx, set)
			s.count(znode)
			s.unset.Add(-1)
			s.changed()
			select {
			case <-ctx.Done():
				return
			case <-fired:
				s.unset.Add(1)
			}
		}
	}()
}

// setWatch tries until it works. It gives nil if ctx ends first.
func setWatch(ctx context.Context, set func() (<-chan zk.Event, error)) <-chan zk.Event {
	for ctx.Err() == nil {
		fired, err := set()
		if err == nil {
			return fired
		}
		_ = clock.Sleep(ctx, time.Second)
	}
	return nil
}

// watchNode follows a znode's data, and whether it exists.
func (s *subscription) watchNode(ctx context.Context, znode string) {
	s.follow(ctx, znode, func() (<-chan zk.Event, error) {
		_, _, fired, err := s.conn.ExistsW(znode)
		return fired, err
	})
}

// watchChildren follows the list of a znode's children, and the data of each.
func (s *subscription) watchChildren(ctx context.Context, folder string) {
	stops := map[string]context.CancelFunc{}
	s.follow(ctx, folder, func() (<-chan zk.Event, error) {
		children, fired, err := s.children(folder)
		if err != nil {
			return nil, err
		}
		next := map[string]context.CancelFunc{}
		for _, child := range children {
			next[child] = stops[child]
			if next[child] == nil {
				next[child] = s.watchChild(ctx, path.Join(folder, child))
			}
			delete(stops, child)
		}
		for _, stop := range stops {
			stop()
		}
		stops = next
		return fired, nil
	})
}

// watchChild follows a znode's data until it is stopped. Unlike watchNode, it leaves no
// watch behind on a segment that was deleted.
func (s *subscription) watchChild(ctx context.Context, znode string) (stop context.CancelFunc) {
	ctx, stop = context.WithCancel(ctx)
	s.follow(ctx, znode, func() (<-chan zk.Event, error) {
		_, _, fired, err := s.conn.GetW(znode)
		return fired, err
	})
	return stop
}

// children lists and watches a znode's children, or watches for the znode's creation.
func (s *subscription) children(folder string) ([]string, <-chan zk.Event, error) {
	for {
		children, _, fired, err := s.conn.ChildrenW(folder)
		if !errors.Is(err, zk.ErrNoNode) {
			return children, fired, err
		}
		exists, _, fired, err := s.conn.ExistsW(folder)
		if !exists {
			return nil, fired, err
		}
	}
}
