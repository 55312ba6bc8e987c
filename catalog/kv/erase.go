package kv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"

	"github.com/go-zookeeper/zk"
)

// eraser is a Store that can remove itself.
type eraser interface {
	erase(ctx context.Context) error
}

// Erase removes a store with its file or its znodes. Nothing may be written to it afterwards.
func Erase(ctx context.Context, store Store) error { return store.(eraser).erase(ctx) }

func (d *deferred) erase(ctx context.Context) error {
	store, err := d.store(ctx)
	if err != nil {
		return err
	}
	return Erase(ctx, store)
}

func (s *boltStore) erase(context.Context) error {
	file := s.db.Path()
	if err := s.Close(); err != nil { // Windows removes no open file
		return err
	}
	return os.Remove(file)
}

// erase also removes the parent of the root, which the store made, unless other stores share it.
func (s *zkStore) erase(ctx context.Context) error {
	_, err := await(ctx, "delete "+s.root+" from ZooKeeper", func() (struct{}, error) {
		for _, dir := range []string{keysDir, blobsDir, pendingDir} {
			if err := s.deleteTree(ctx, s.root+dir); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, errors.Join(s.deleteIfEmpty(s.root), s.deleteIfEmpty(path.Dir(s.root)))
	})
	return err
}

func (s *zkStore) deleteTree(ctx context.Context, znode string) error {
	children, _, err := s.conn.Children(znode)
	for i := 0; i < len(children) && err == nil; i++ {
		err = errors.Join(ctx.Err(), s.deleteTree(ctx, znode+"/"+children[i]))
	}
	if err == nil {
		err = s.conn.Delete(znode, anyZnodeVersion)
	}
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return fmt.Errorf("%s: %w", znode, err)
	}
	return nil
}

// deleteIfEmpty leaves a znode that has children or data, since those are someone else's.
func (s *zkStore) deleteIfEmpty(znode string) error {
	exists, stat, err := s.conn.Exists(znode)
	if err != nil || !exists || znode == "/" || stat.NumChildren > 0 || stat.DataLength > 0 {
		return err
	}
	err = s.conn.Delete(znode, stat.Version)
	if errors.Is(err, zk.ErrNotEmpty) || errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}
