package kv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"decant/internal/clock"

	"github.com/go-zookeeper/zk"
)

const (
	// maxRequestBytes is half of what makes ZooKeeper drop the connection.
	maxRequestBytes = 512 << 10
	// opOverheadBytes bounds the size of an operation beyond its path and data.
	opOverheadBytes = 48

	anyZnodeVersion = -1
	maxRetryPause   = 20 * time.Millisecond
)

// Commit reads all that the writes depend on, and then sends one transaction
// that starts by advancing the version of the keys znode from what it was before
// those reads. As every commit does so, success proves that none came between.
// That covers what ZooKeeper's own checks cannot: a key that was deleted and
// created again, a key that must stay absent, and a folder's last child.
func (s *zkStore) Commit(ctx context.Context, writes ...Write) ([]Version, error) {
	if err := validateWrites(writes); err != nil {
		return nil, err
	}
	// The work may outlive this call, and the caller's buffers with it.
	writes = slices.Clone(writes)
	for i := range writes {
		writes[i].Value = bytes.Clone(writes[i].Value)
	}
	return await(ctx, "commit to ZooKeeper", func() ([]Version, error) {
		contents := layOut(writes)
		versions, err := s.stageAndCommit(ctx, writes, contents)
		if err != nil {
			s.discardStaged(contents)
		}
		return versions, err
	})
}

func (s *zkStore) stageAndCommit(ctx context.Context, writes []Write, contents []content) ([]Version, error) {
	if err := s.stage(ctx, writes, contents); err != nil {
		return nil, err
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		versions, err := s.tryCommit(ctx, writes, contents)
		if !errors.Is(err, zk.ErrBadVersion) {
			return versions, err
		}
		if err := clock.Sleep(ctx, rand.N(maxRetryPause)); err != nil {
			return nil, err
		}
	}
}

// tryCommit returns zk.ErrBadVersion if another commit came between.
func (s *zkStore) tryCommit(ctx context.Context, writes []Write, contents []content) ([]Version, error) {
	tx, err := s.begin(ctx, writes)
	if err != nil {
		return nil, err
	}
	for i, w := range writes {
		if err := tx.apply(w, contents[i]); err != nil {
			return nil, err
		}
	}
	if tx.bytes > maxRequestBytes {
		return nil, fmt.Errorf("%d writes are too many for one request: commit fewer at a time", len(writes))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	replies, err := s.conn.Multi(tx.ops...)
	if err != nil {
		return nil, err
	}
	versions := make([]Version, len(writes))
	for i, w := range writes {
		versions[i] = tx.nodes[w.Key].version
		if w.Op == Put {
			// A create returns no stat, but all the operations share one transaction id.
			versions[i] = Version(replies[0].Stat.Mzxid)
		}
	}
	return versions, nil
}

// begin reads the written keys and their folders.
func (s *zkStore) begin(ctx context.Context, writes []Write) (*transaction, error) {
	commits, err := s.prepare()
	if err != nil {
		return nil, err
	}
	tx := &transaction{store: s, nodes: map[string]*node{}}
	tx.ops = append(tx.ops, &zk.SetDataRequest{Path: s.root + keysDir, Version: commits})
	for _, w := range writes {
		tx.nodes[w.Key] = nil
		for dir := range ancestors(w.Key) {
			tx.nodes[dir] = nil
		}
	}
	keys := slices.Collect(maps.Keys(tx.nodes))
	nodes, err := mapConcurrently(ctx, keys, s.readNode)
	for i, key := range keys {
		tx.nodes[key] = &nodes[i]
	}
	tx.nodes[""] = &node{exists: true}
	return tx, err
}

// prepare creates the store's fixed znodes if they are missing, and returns
// the current version of the keys znode.
func (s *zkStore) prepare() (int32, error) {
	if err := s.catchUp(); err != nil {
		return 0, err
	}
	exists, stat, err := s.conn.Exists(s.root + keysDir)
	if err != nil {
		return 0, err
	}
	if exists {
		return stat.Version, nil
	}
	// keys comes last, since it stands for all three above.
	for _, dir := range []string{blobsDir, pendingDir, keysDir} {
		if err := s.createAll(s.root + dir); err != nil {
			return 0, fmt.Errorf("create %s: %w", s.root+dir, err)
		}
	}
	return 0, nil
}

func (s *zkStore) createAll(znode string) error {
	_, err := s.conn.Multi(s.create(znode, nil))
	if errors.Is(err, zk.ErrNoNode) {
		err = s.createAll(path.Dir(znode))
		if err == nil {
			_, err = s.conn.Multi(s.create(znode, nil))
		}
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}

// transaction turns writes into ZooKeeper operations, and keeps nodes as they
// will be once the operations so far have run.
type transaction struct {
	store *zkStore
	nodes map[string]*node
	ops   []any
	bytes int
}

func (tx *transaction) apply(w Write, c content) error {
	n := tx.nodes[w.Key]
	if err := w.checkExpect(n.version); err != nil {
		return err
	}
	switch {
	case w.Op == Put:
		return tx.put(w.Key, c)
	case w.Op == Delete && n.version != Absent:
		tx.deleteBlob(n.blob)
		tx.deleteKey(w.Key)
	}
	return nil
}

func (tx *transaction) put(key string, c content) error {
	if tx.nested(key) {
		return fmt.Errorf("put %s: %w", key, errNested)
	}
	n := tx.nodes[key]
	data := c.encode()
	if n.exists {
		znode := tx.store.keyPath(key)
		tx.add(&zk.SetDataRequest{Path: znode, Data: data, Version: anyZnodeVersion}, len(znode)+len(data))
		tx.deleteBlob(n.blob)
	} else {
		tx.createKey(key, data)
	}
	n.version = Any // some version, which is not known until the reply
	if c.blob != nil {
		tx.deleteZnode(tx.store.pendingPath(*c.blob))
	}
	return nil
}

// nested reports whether there is a value above key or below it.
func (tx *transaction) nested(key string) bool {
	for dir := range ancestors(key) {
		if tx.nodes[dir].version != Absent {
			return true
		}
	}
	return tx.nodes[key].children > 0
}

// createKey also creates the folders that are missing.
func (tx *transaction) createKey(key string, data []byte) {
	folder := tx.nodes[parent(key)]
	if !folder.exists {
		tx.createKey(parent(key), nil)
	}
	znode := tx.store.keyPath(key)
	tx.add(tx.store.create(znode, data), len(znode)+len(data))
	tx.nodes[key].exists = true
	folder.children++
}

// deleteKey also deletes the folders that it leaves empty.
func (tx *transaction) deleteKey(key string) {
	tx.deleteZnode(tx.store.keyPath(key))
	*tx.nodes[key] = node{}
	folder := tx.nodes[parent(key)]
	folder.children--
	if folder.children == 0 && parent(key) != "" {
		tx.deleteKey(parent(key))
	}
}

func (tx *transaction) deleteBlob(b *blob) {
	if b == nil {
		return
	}
	for _, chunk := range tx.store.chunkPaths(*b) {
		tx.deleteZnode(chunk)
	}
	tx.deleteZnode(tx.store.blobPath(*b))
}

func (tx *transaction) deleteZnode(znode string) {
	tx.add(&zk.DeleteRequest{Path: znode, Version: anyZnodeVersion}, len(znode))
}

func (tx *transaction) add(op any, payloadBytes int) {
	tx.ops = append(tx.ops, op)
	tx.bytes += payloadBytes + opOverheadBytes
}
