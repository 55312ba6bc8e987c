// Command bench compares the base table, a star-tree index and Decant on one real
// Pinot, and prints the figures as Markdown. It reads /proc, so it needs Linux.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Rows          int           `default:"12000000" help:"Call records, over 30 daily segments."`
	Organisations int           `default:"1000" help:"How many there are; their sizes follow Zipf's law."`
	Samples       int           `default:"30" help:"Queries of each kind that are timed, each new to all three."`
	Load          time.Duration `default:"10s" help:"How long 16 clients ask each side."`
	Dir           string        `type:"path" help:"A folder that keeps Pinot's data, so that the next run need not load it."`
}

func main() {
	var o options
	command := kong.Parse(&o, kong.Description("DECANT_PINOT_HOME or DECANT_PINOT_VERSION picks the release of Pinot."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	command.FatalIfErrorf(err)
}

func run(ctx context.Context, o options) error {
	r := &rig{options: o}
	defer r.close()
	for _, step := range []func(context.Context) error{
		r.startPinot, r.loadTables, r.startUsualDecant, r.measureBuild, r.createViews,
		r.measureLatency, r.measureThroughput, r.measureLongRange, r.reportMemory, r.measureLargeBucket,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
