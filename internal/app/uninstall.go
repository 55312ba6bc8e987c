package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"decant/internal/ddl/uninstall"
)

// catalogLinger is several of the intervals at which an instance reads a catalog in ZooKeeper.
const catalogLinger = 2 * time.Second

// Uninstall deletes the catalog that config names, and its views' tables. It opens no port, and builds nothing.
func Uninstall(ctx context.Context, config Config, options uninstall.Options) error {
	ctx, cancel := context.WithCancel(ctx)
	config.Memory = 0
	a := &App{config: config, started: config.Now(), cancel: cancel}
	defer a.Close()
	settings, err := a.connect()
	if err != nil {
		return err
	}
	removal := &uninstall.Removal{Options: options, Client: a.client, Place: filepath.Join(config.DataDir, "catalog.db")}
	if config.ZK != "" {
		removal.Place = "ZooKeeper"
		removal.Linger = catalogLinger
	} else if _, err := os.Stat(removal.Place); errors.Is(err, fs.ErrNotExist) {
		return removal.Run(ctx) // opening the catalog would make one
	}
	if err := a.openCatalog(ctx, settings.security); err != nil {
		return err
	}
	a.wireCore(settings) // the catalog asks the monitor for the cluster's name
	waiting, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	exists, err := a.catalog.Exists(waiting)
	if err != nil {
		return fmt.Errorf("cannot read the catalog: %w", err)
	}
	if exists {
		removal.Catalog = a.catalog
	}
	return removal.Run(ctx)
}
