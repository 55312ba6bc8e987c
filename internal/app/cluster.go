package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"decant/catalog"
	"decant/catalog/kv"
	"decant/internal/clock"
	"decant/internal/pinot/zookeeper"
)

// openCatalog opens the catalog in ZooKeeper or in a file.
func (a *App) openCatalog(ctx context.Context, security security) error {
	if a.config.ZK == "" {
		return a.openCatalogFile(ctx)
	}
	conn, chroot, _, err := zookeeper.Connect(a.config.ZK, security.zkTLS, a.config.Log)
	if err != nil {
		return fmt.Errorf("--zk: %w", err)
	}
	// Several clusters may share a ZooKeeper, and only the controller can name this one.
	store := kv.Deferred(func(ctx context.Context) (kv.Store, error) {
		cluster, err := a.monitor.Cluster(ctx)
		if err != nil {
			return nil, err
		}
		root := chroot + "/decant/" + cluster.Name
		if security.zkLogin != "" {
			return kv.OpenPrivateZooKeeper(ctx, conn, root, security.zkLogin)
		}
		return kv.OpenZooKeeper(conn, root), nil
	})
	a.closers, a.catalog = append(a.closers, conn.Close), catalog.New(store)
	a.catalog.Home = catalog.Home{Store: "ZooKeeper"}
	return nil
}

func (a *App) openCatalogFile(ctx context.Context) error {
	path, err := filepath.Abs(filepath.Join(a.config.DataDir, "catalog.db"))
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	store, err := kv.OpenBolt(path)
	if err == nil {
		a.closers = append(a.closers, func() { _ = store.Close() })
		a.catalog = catalog.New(store)
		a.catalog.Home = a.homeOf(path)
		err = a.catalog.Sync(ctx)
	}
	if errors.Is(err, kv.ErrDamaged) {
		return fmt.Errorf("%w; put a backup in place of %s, or move it away and run decant recover", err, path)
	}
	return err
}

func (a *App) homeOf(catalogFile string) catalog.Home {
	host, _ := os.Hostname() // an unknown one is the same each time
	home := catalog.Home{Store: catalogFile, Host: host}
	if !strings.HasSuffix(a.config.Listen, ":0") { // which is any free port
		home.Listen = a.config.Listen
	}
	if !filepath.IsAbs(a.config.DataDir) {
		home.Folder = filepath.Clean(a.config.DataDir)
	}
	return home
}

// repeat calls f until ctx ends, sooner after a failure, which it logs once.
func (a *App) repeat(ctx context.Context, interval time.Duration, what string, f func(context.Context) error) {
	for failing := false; ; {
		bounded, cancel := context.WithTimeout(ctx, 20*time.Second)
		err := f(bounded)
		cancel()
		if errors.Is(err, catalog.ErrNewerFormat) {
			a.failed <- err
			return
		}
		if err != nil && !failing && ctx.Err() == nil {
			a.config.Log.Warn("cannot "+what+"; trying again", "error", err)
		}
		pause := interval
		failing = err != nil
		if failing {
			pause = min(pause, time.Second)
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (a *App) discoverBrokers(ctx context.Context) {
	a.repeat(ctx, 10*time.Second, "discover the brokers", a.client.DiscoverBrokers)
}

func (a *App) followCatalog(ctx context.Context) {
	if a.config.ZK == "" {
		return
	}
	a.repeat(ctx, 500*time.Millisecond, "read the catalog", func(ctx context.Context) error {
		err := a.catalog.Sync(ctx)
		if err == nil {
			a.synced.Store(new(a.config.Now()))
		}
		return err
	})
}

// catalogAge is how long other instances' changes may have gone unseen.
func (a *App) catalogAge() time.Duration {
	if a.config.ZK == "" {
		return 0
	}
	return a.config.Now().Sub(*cmp.Or(a.synced.Load(), &a.started))
}
