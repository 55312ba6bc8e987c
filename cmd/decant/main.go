// Command decant gives Apache Pinot materialized views, as a proxy in front of it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Stand in for a Pinot cluster's broker and controller."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	command := kong.Parse(&commands{},
		kong.Name("decant"),
		kong.Description("Materialized views for Apache Pinot."),
		kong.DefaultEnvars("DECANT"),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command.FatalIfErrorf(command.Run())
}
