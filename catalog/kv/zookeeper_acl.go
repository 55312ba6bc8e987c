package kv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// OpenPrivateZooKeeper is OpenZooKeeper for a store that only one login, given as
// user:password, may read or change. It logs the connection in, for good, and closes
// a store that was made without a login to everyone else.
func OpenPrivateZooKeeper(ctx context.Context, conn *zk.Conn, root, login string) (Store, error) {
	user, password, _ := strings.Cut(login, ":")
	s := OpenZooKeeper(conn, root).(*zkStore)
	s.acl = zk.DigestACL(zk.PermAll, user, password)
	return await(ctx, "log in to ZooKeeper", func() (Store, error) {
		if err := conn.AddAuth("digest", []byte(login)); err != nil {
			return nil, err
		}
		// The client sends a login again for each time that it was added, so a refusal
		// is left to the store's first use, and opening is not repeated for it.
		err := s.restrict(ctx, root)
		if err != nil && !errors.Is(err, zk.ErrNoAuth) {
			return nil, fmt.Errorf("restrict %s: %w", root, err)
		}
		return s, nil
	})
}

// restrict gives the store's ACL to a znode that is open to the world, and to all
// below it. Parents come last, so that an interrupted run is taken up again.
func (s *zkStore) restrict(ctx context.Context, znode string) error {
	acl, _, err := s.conn.GetACL(znode)
	var children []string
	if err == nil && slices.Equal(acl, zk.WorldACL(zk.PermAll)) {
		children, _, err = s.conn.Children(znode)
		for i := 0; i < len(children) && err == nil && ctx.Err() == nil; i++ {
			err = s.restrict(ctx, znode+"/"+children[i])
		}
		err = errors.Join(err, ctx.Err())
		if err == nil {
			_, err = s.conn.SetACL(znode, s.acl, anyZnodeVersion)
		}
	}
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

// create leaves what lies above the root open, since other catalogs share it.
func (s *zkStore) create(znode string, data []byte) *zk.CreateRequest {
	acl := s.acl
	if acl == nil || !strings.HasPrefix(znode, s.root) {
		acl = zk.WorldACL(zk.PermAll)
	}
	return &zk.CreateRequest{Path: znode, Data: data, Acl: acl}
}
