package app

import (
	"context"
	"fmt"
	"io"
	"time"

	"decant/internal/ddl/recovery"
	"decant/internal/pinot"
)

// Recover restores views from storage tables, or purges those, in the catalog that
// config names. It runs what builds views, opens no port and writes to no sink.
func Recover(ctx context.Context, config Config, options recovery.Options, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	config.Memory = 0
	a := &App{config: config, started: config.Now(), cancel: cancel, failed: make(chan error, 1)}
	defer a.Close()
	settings, err := a.connect()
	if err != nil {
		return err
	}
	if err := a.openCatalog(ctx, settings.security); err != nil {
		return err
	}
	p := a.wireCore(settings)
	for _, loop := range p.loops {
		a.running.Go(func() { loop(ctx) })
	}
	if err := a.wireSinks(p); err != nil {
		return err
	}
	waiting, stop := context.WithTimeout(ctx, 30*time.Second)
	defer stop()
	if err := a.Ready(waiting); err != nil {
		return fmt.Errorf("cannot reach Pinot: %w", err)
	}
	caller := pinot.Identity{}
	if settings.pinot.Authorization != "" {
		caller["Authorization"] = []string{settings.pinot.Authorization}
	}
	run := &recovery.Recovery{
		Options: options, Client: a.client, Catalog: a.catalog, Refresher: p.refresher, Statements: p.statements, Caller: caller, Out: out,
	}
	return run.Run(ctx)
}
