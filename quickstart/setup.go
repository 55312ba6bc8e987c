package quickstart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"decant/internal/app"
	"decant/internal/app/credentials"
	"decant/internal/local/calls"
	"decant/internal/local/localpinot"
	"decant/internal/pinot"
)

// checkPorts fails now, not after a download and the start of a JVM.
func (d *demo) checkPorts(context.Context) error {
	for _, port := range []struct{ address, flag string }{{d.Listen, "--listen"}, {d.AdminListen, "--admin-listen"}} {
		listener, err := net.Listen("tcp", port.address)
		if err != nil {
			return fmt.Errorf("cannot listen on %s: %w; free the port, or choose another with %s", port.address, err, port.flag)
		}
		defer listener.Close() // held, so that one address given twice is caught
	}
	return nil
}

func (d *demo) findPinot(ctx context.Context) error {
	find := d.startPinot
	if d.borrowed() {
		find = d.borrowPinot
	}
	if err := find(ctx); err != nil {
		return err
	}
	d.client = pinot.NewClient(d.cluster)
	d.atEnd(d.client.Close)
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	about, err := d.client.Cluster(ctx)
	if err == nil {
		err = await(ctx, "the list of brokers", func() (bool, error) {
			// Pinot fails to list them while any table is being made or deleted.
			if err := d.client.DiscoverBrokers(ctx); !pinot.HasStatus(err, http.StatusNotFound) {
				return true, err
			}
			return false, nil
		})
	}
	switch {
	case pinot.Denied(err):
		return fmt.Errorf("%w; give an administrator's credentials with --pinot-credentials", err)
	case err != nil:
		return fmt.Errorf("cannot use %s as Pinot's controller: %w", d.cluster.Controller, err)
	}
	d.release = about.Release
	d.say("Pinot %v is running at %s", d.release, d.cluster.Controller)
	return nil
}

func (d *demo) startPinot(ctx context.Context) error {
	options := localpinot.Options{Version: d.PinotVersion, Home: d.PinotHome, Progress: d.Out}
	if d.PinotOnly {
		options.ControllerPort, options.BrokerPort = usualControllerPort, usualBrokerPort
	}
	local, err := localpinot.Start(ctx, options)
	if err != nil {
		return err
	}
	d.atEnd(local.Stop)
	// The JVM removes its folder however this process ends.
	d.dataDir = filepath.Join(filepath.Dir(local.LogFile), "decant")
	d.cluster.Controller, err = url.Parse(local.ControllerURL)
	return err
}

func (d *demo) borrowPinot(context.Context) error {
	address := strings.TrimSuffix(d.Controller, "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	controller, err := url.Parse(address)
	if err != nil || controller.Host == "" || controller.User != nil {
		return errors.New("--controller must be a URL such as http://pinot:9000, with any credentials in --pinot-credentials")
	}
	d.cluster.Controller = controller
	d.cluster.Authorization, err = credentials.Authorization(d.PinotCredentials, d.Credentials)
	if err != nil {
		return fmt.Errorf("--pinot-credentials: %w", err)
	}
	// With one catalog for each cluster, a run finds the views of one that was
	// killed, and the catalog's lock keeps it away from one that is still going.
	cache, err := os.UserCacheDir()
	if err != nil {
		return fmt.Errorf("find a place for the demo's catalog: %w", err)
	}
	d.dataDir = filepath.Join(cache, "decant", fmt.Sprintf("quickstart-%.4x", sha256.Sum256([]byte(address))))
	return nil
}

func (d *demo) startDecant(ctx context.Context) error {
	config := app.Defaults(d.cluster.Controller.String())
	config.DataDir, config.Listen, config.AdminListen = d.dataDir, d.Listen, d.AdminListen
	config.Credentials, config.Log = d.cluster.Authorization, d.Log
	config.LearnCosts = false // The demo shows each plan, even where its table is too small for one to pay.
	decant, err := app.Start(config)
	if err != nil {
		return err
	}
	d.decant = decant
	d.atEnd(decant.Close)
	ready, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := decant.Ready(ready); err != nil {
		return err
	}
	d.removeAtEnd(d.dropViews)
	return d.dropViews(ctx)
}

// creator makes one kind of table.
type creator func(*calls.Table, context.Context) error

// ofCalls makes a table of calls with a tableIndexConfig, which may be nil.
func ofCalls(index calls.Settings) creator {
	return func(table *calls.Table, ctx context.Context) error { return table.Create(ctx, index) }
}

// createTable makes a table for as long as the demo runs.
func (d *demo) createTable(ctx context.Context, name string, create creator) (*calls.Table, error) {
	table := calls.NewTable(d.cluster, name)
	d.atEnd(table.Close)
	err := d.unhurried(ctx, func(ctx context.Context) error { return create(table, ctx) })
	if errors.Is(err, calls.ErrNameTaken) {
		return nil, fmt.Errorf("%w that the demo did not make and will not touch; leave out --controller to run on a Pinot of its own", err)
	}
	if err == nil || ctx.Err() != nil {
		d.removeAtEnd(func(ctx context.Context) error {
			// Views go first, or Decant would warn that their table is gone.
			return errors.Join(d.dropViews(ctx), table.Delete(ctx))
		})
	}
	return table, err
}

// dropViews also drops those that the user has made through the demo's Decant.
func (d *demo) dropViews(ctx context.Context) error {
	if d.decant == nil {
		return nil
	}
	views, err := d.console().Views(ctx)
	for _, view := range views {
		name, _ := view.Name.SplitType()
		err = errors.Join(err, d.execute(ctx, fmt.Sprintf("DROP MATERIALIZED VIEW IF EXISTS %v", name.SQL())))
	}
	return err
}
