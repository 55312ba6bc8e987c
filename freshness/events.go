package freshness

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"decant/internal/pinot"
)

// Events reports changes to Pinot's znodes. It only says when to scan; what
// changed is read from the controller, as when polling.
type Events struct {
	Conn   *zk.Conn
	Chroot string
}

// subscription watches the znodes of one table. Nothing waits for its goroutines: the
// client's calls take no context, and end only with an answer or with the connection.
type subscription struct {
	conn    *zk.Conn
	root    string
	schema  string
	changed func()
	stop    context.CancelFunc

	blind   atomic.Int64 // watches that could not be set
	configs atomic.Int64 // table configs found, which shows that this is Pinot's ZooKeeper
}

func (e *Events) subscribe(ctx context.Context, cluster string, table pinot.TableName, schema string, changed func()) *subscription {
	ctx, stop := context.WithCancel(ctx)
	root := e.Chroot + "/" + cluster
	s := &subscription{conn: e.Conn, root: root, schema: schema, changed: changed, stop: stop}
	store := root + "/PROPERTYSTORE/"
	for _, half := range []pinot.TableType{pinot.Offline, pinot.Realtime} {
		name := string(table.With(half))
		go s.watchNode(ctx, store+"CONFIGS/TABLE/"+name, &s.configs)
		go s.watchNode(ctx, root+"/IDEALSTATES/"+name, nil)
		go s.watchNode(ctx, store+"SEGMENT_LINEAGE/"+name, nil)
		// An upload under an old name writes only the segment's own znode.
		go s.watchChildren(ctx, store+"SEGMENTS/"+name)
	}
	go s.watchNode(ctx, store+"SCHEMAS/"+schema, nil)
	go s.watchNode(ctx, store+"CONTROLLER_JOBS", nil)
	go s.watchChildren(ctx, store+"CONTROLLER_JOBS")
	go s.watchChildren(ctx, root+"/LIVEINSTANCES")
	return s
}

// live reports whether a change would be reported.
func (s *subscription) live() bool {
	return s != nil && s.conn.State() == zk.StateHasSession && s.blind.Load() == 0 && s.configs.Load() > 0
}

// answers makes a round trip, which every earlier event arrives before. A connection
// that is cut off in silence looks live for most of a session.
func (s *subscription) answers(ctx context.Context) bool {
	answered := make(chan error, 1)
	go func() {
		_, err := s.conn.Sync(s.root)
		answered <- err
	}()
	select {
	case err := <-answered:
		return err == nil
	case <-ctx.Done():
	case <-time.After(heartbeat):
	}
	return false
}

func (s *subscription) close() {
	if s != nil {
		s.stop()
	}
}

// follow sets a one-shot watch over and over. It reports a change after setting
// the watch, so that none falls between two watches or into a lost session.
func (s *subscription) follow(ctx context.Context, set func() (<-chan zk.Event, error)) {
	for ctx.Err() == nil {
		fired, err := set()
		if err != nil {
			s.blind.Add(1)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
			s.blind.Add(-1)
			continue
		}
		s.changed()
		select {
		case <-ctx.Done():
		case <-fired:
		}
	}
}

// watchNode follows a znode's data, and counts in found whether it exists.
func (s *subscription) watchNode(ctx context.Context, path string, found *atomic.Int64) {
	var counted int64
	s.follow(ctx, func() (<-chan zk.Event, error) {
		exists, _, fired, err := s.conn.ExistsW(path)
		if found != nil {
			found.Add(-counted)
			if counted = 0; exists {
				counted = 1
			}
			found.Add(counted)
		}
		return fired, err
	})
}

// watchChildren follows the list of a znode's children, and the data of each.
func (s *subscription) watchChildren(ctx context.Context, path string) {
	stops := map[string]context.CancelFunc{}
	s.follow(ctx, func() (<-chan zk.Event, error) {
		children, fired, err := s.children(path)
		if err != nil {
			return nil, err
		}
		next := map[string]context.CancelFunc{}
		for _, child := range children {
			if next[child] = stops[child]; next[child] == nil {
				childCtx, stop := context.WithCancel(ctx)
				next[child] = stop
				go s.follow(childCtx, func() (<-chan zk.Event, error) { return s.data(path + "/" + child) })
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

func (s *subscription) children(path string) ([]string, <-chan zk.Event, error) {
	for {
		children, _, fired, err := s.conn.ChildrenW(path)
		if !errors.Is(err, zk.ErrNoNode) {
			return children, fired, err
		}
		if exists, _, fired, err := s.conn.ExistsW(path); !exists {
			return nil, fired, err
		}
	}
}

// data, unlike ExistsW, leaves no watch behind on a segment that was deleted.
func (s *subscription) data(path string) (<-chan zk.Event, error) {
	_, _, fired, err := s.conn.GetW(path)
	return fired, err
}
