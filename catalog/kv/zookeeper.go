package kv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"
)

// zkStore lays its data out under one root:
//
//	keys/a/b        the key "a/b": a tag and the value, or the name of its blob
//	keys/a          a folder: no data, and deleted with its last child
//	blobs/ID/0..n   the chunks of a large value, which never change
//	pending/ID      marks a blob that no key names yet
//
// A key's Version is the id of the transaction that last wrote its znode. The
// znode's own version would not do, as it restarts at 0 after a delete.
type zkStore struct {
	conn *zk.Conn
	root string
	acl  []zk.ACL // nil for a store that is open to all
	// turn is held during a commit. Commits exclude each other in any case,
	// so this only spares those of one process from retrying.
	turn chan struct{}
	// abandonedAfter is the age at which a pending blob's writer is taken for dead.
	abandonedAfter time.Duration
}

const (
	keysDir    = "/keys"
	blobsDir   = "/blobs"
	pendingDir = "/pending"

	// maxInFlight is how many requests one call keeps on the wire.
	maxInFlight = 64
)

// OpenZooKeeper returns the store under the znode root, which the first commit
// creates. It does no I/O. The connection stays the caller's to close.
func OpenZooKeeper(conn *zk.Conn, root string) Store {
	return &zkStore{conn: conn, root: root, turn: make(chan struct{}, 1), abandonedAfter: 10 * time.Minute}
}

func (s *zkStore) Get(ctx context.Context, key string) (Entry, error) {
	if err := validateKey(key); err != nil {
		return Entry{}, err
	}
	return await(ctx, "read "+key+" from ZooKeeper", func() (Entry, error) {
		if err := s.catchUp(); err != nil {
			return Entry{}, err
		}
		return s.readEntry(ctx, key)
	})
}

func (s *zkStore) List(ctx context.Context, dir string) ([]Entry, error) {
	prefix, err := childPrefix(dir)
	if err != nil {
		return nil, err
	}
	return await(ctx, "list "+dir+" in ZooKeeper", func() ([]Entry, error) {
		if err := s.catchUp(); err != nil {
			return nil, err
		}
		names, err := s.childNames(dir)
		if err != nil {
			return nil, err
		}
		entries, err := mapConcurrently(ctx, names, func(name string) (Entry, error) {
			return s.readEntry(ctx, prefix+name)
		})
		return slices.DeleteFunc(entries, func(e Entry) bool { return e.Version == Absent }), err
	})
}

func (s *zkStore) Close() error { return nil }

// catchUp makes later reads current, as our server may lag behind the leader.
func (s *zkStore) catchUp() error {
	_, err := s.conn.Sync(s.root)
	return err
}

// childNames returns the unescaped names under dir, in order.
func (s *zkStore) childNames(dir string) ([]string, error) {
	names, _, err := s.conn.Children(s.keyPath(dir))
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i], err = url.PathUnescape(name)
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}

func (s *zkStore) readEntry(ctx context.Context, key string) (Entry, error) {
	for broken := Absent; ; {
		n, err := s.readNode(key)
		if err != nil || n.blob == nil {
			return Entry{Key: key, Value: n.inline, Version: n.version}, err
		}
		value, err := s.readBlob(ctx, *n.blob)
		if !errors.Is(err, zk.ErrNoNode) {
			return Entry{Key: key, Value: value, Version: n.version}, err
		}
		// A commit has replaced the value under us, unless the key still names this blob.
		if n.version == broken {
			return Entry{}, fmt.Errorf("a chunk of %s is missing from %s", key, s.blobPath(*n.blob))
		}
		broken = n.version
	}
}

// node is what is at a key's path. The zero node is no znode at all.
type node struct {
	exists   bool
	children int32
	version  Version // Absent for a folder
	content
}

func (s *zkStore) readNode(key string) (node, error) {
	data, stat, err := s.conn.Get(s.keyPath(key))
	if errors.Is(err, zk.ErrNoNode) {
		return node{}, nil
	}
	if err != nil {
		return node{}, err
	}
	if len(data) == 0 {
		return node{exists: true, children: stat.NumChildren}, nil
	}
	c, ok := decodeContent(data)
	if !ok {
		return node{}, fmt.Errorf("znode %s was not written by this version of Decant", s.keyPath(key))
	}
	return node{exists: true, version: Version(stat.Mzxid), content: c}, nil
}

// keyPath escapes what ZooKeeper refuses in a name: many characters, "." and "..".
func (s *zkStore) keyPath(key string) string {
	if key == "" {
		return s.root + keysDir
	}
	segments := strings.Split(key, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
		if segment == "." || segment == ".." {
			segments[i] = "%2E" + segment[1:]
		}
	}
	return s.root + keysDir + "/" + strings.Join(segments, "/")
}

// await stops waiting for work when ctx ends. The client's calls take no
// context, so work is left to finish when it is answered or disconnected.
func await[T any](ctx context.Context, what string, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	r := result{err: ctx.Err()}
	if r.err == nil {
		done := make(chan result, 1)
		go func() {
			value, err := work()
			done <- result{value, err}
		}()
		select {
		case r = <-done:
		case <-ctx.Done():
			r.err = ctx.Err()
		}
	}
	if errors.Is(r.err, zk.ErrNoAuth) {
		r.err = fmt.Errorf("%w; give the catalog's login with --zk-credentials", r.err)
	}
	if r.err != nil {
		var zero T
		return zero, fmt.Errorf("%s: %w", what, r.err)
	}
	return r.value, nil
}

// mapConcurrently overlaps round trips, which the client pipelines on its one connection.
func mapConcurrently[In, Out any](ctx context.Context, inputs []In, f func(In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxInFlight)
	for i, input := range inputs {
		group.Go(func() (err error) {
			err = ctx.Err()
			if err == nil {
				outputs[i], err = f(input)
			}
			return err
		})
	}
	err := group.Wait()
	return outputs, err
}
