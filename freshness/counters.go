package freshness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"

	"golang.org/x/sync/errgroup"

	"decant/internal/pinot"
)

// counters is a mark that is read through the controller: the transaction numbers of
// a few znodes, one of which moves at every change to the table. Some are shared with
// other tables, whose changes then cost a needless scan.
type counters struct {
	client *pinot.Client
	seen   map[string]pinot.Znode
}

func takeCounters(ctx context.Context, client *pinot.Client, cluster pinot.Cluster, z znodes) (*counters, error) {
	c := &counters{client: client, seen: map[string]pinot.Znode{}}
	// The live instances come first, so that the end of the broker chosen below is seen.
	for _, znode := range []string{z.liveInstances(), z.schemaNode(), z.reloads()} {
		_, err := c.add(ctx, znode)
		if err != nil {
			return nil, err
		}
	}
	for _, half := range halves {
		err := c.addHalf(ctx, cluster, z, half)
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *counters) addHalf(ctx context.Context, cluster pinot.Cluster, z znodes, half pinot.TableType) error {
	exists, err := c.add(ctx, z.config(half))
	if err != nil || !exists {
		return err
	}
	// An upload under an old name writes only that segment's znode, but it is announced
	// to every broker of the table.
	brokers, err := c.client.LiveBrokers(ctx, cluster, z.table.With(half))
	if err != nil {
		return err
	}
	if len(brokers) == 0 {
		return fmt.Errorf("no broker serves %s", z.table.With(half))
	}
	for _, znode := range []string{z.messages(brokers[0]), z.idealState(half), z.lineage(half)} {
		_, err := c.add(ctx, znode)
		if err != nil {
			return err
		}
	}
	return nil
}

// add reads a znode's counters. For a missing znode it reads the parent's, which move
// when it is created: the controller would log every request for a missing one.
func (c *counters) add(ctx context.Context, znode string) (exists bool, err error) {
	exists, err = c.read(ctx, znode)
	if exists || err != nil {
		return exists, err
	}
	parent := path.Dir(znode)
	if parent == "/" {
		return false, errors.New("the controller does not show its ZooKeeper")
	}
	_, err = c.add(ctx, parent)
	if err != nil {
		return false, err
	}
	return c.read(ctx, znode) // it may have been created before its parent was read
}

func (c *counters) read(ctx context.Context, znode string) (exists bool, err error) {
	if _, known := c.seen[znode]; known {
		return true, nil
	}
	stat, err := c.client.Znode(ctx, znode)
	if pinot.HasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	if err == nil {
		c.seen[znode] = stat
	}
	return err == nil, err
}

// holds treats every scope as Everything, since a commit and an upload under an old
// name look alike from here.
func (c *counters) holds(ctx context.Context, _ Scope) (bool, error) {
	moved := errors.New("a counter has moved")
	var reads errgroup.Group
	for znode, seen := range c.seen {
		reads.Go(func() error {
			stat, err := c.client.Znode(ctx, znode)
			if err == nil && stat != seen {
				return moved
			}
			return err
		})
	}
	err := reads.Wait()
	if errors.Is(err, moved) {
		return false, nil
	}
	return err == nil, err
}
