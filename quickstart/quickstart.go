// Package quickstart is the demo: a real Pinot, made-up call records, a view, and
// a dashboard's query asked with and without Decant.
package quickstart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"decant/internal/app"
	"decant/internal/local/calls"
	"decant/internal/pinot"
)

// Config is the flags of decant quickstart.
type Config struct {
	Exit             bool   `help:"Stop after the demo, instead of serving."`
	PinotOnly        bool   `help:"Only run Pinot with the demo's table, on the ports 9000 and 8099, for a decant serve of your own."`
	Rows             int    `default:"2000000" help:"How many call records to load."`
	PinotVersion     string `placeholder:"VERSION" help:"The release of Pinot to download with Maven; ${pinot_version} by default."`
	PinotHome        string `placeholder:"DIR" help:"A folder of Pinot's jars, or an unpacked distribution, to run instead."`
	Controller       string `placeholder:"URL" help:"A cluster that is already running, to use instead. The demo's tables are removed from it at the end."`
	PinotCredentials string `placeholder:"FILE" help:"A file with credentials for --controller: user:password, or an Authorization value. DECANT_PINOT_AUTH may hold them instead."`
	Listen           string `default:"127.0.0.1:8199" help:"The address that stands in for the broker."`
	AdminListen      string `default:"127.0.0.1:9199" help:"The address that stands in for the controller."`

	Credentials string       `kong:"-"` // used if PinotCredentials names no file
	Out         io.Writer    `kong:"-"`
	Log         *slog.Logger `kong:"-"`
}

// Fewer rows leave a view nothing to save, and more do not fit the local Pinot's heap.
const fewestRows, mostRows = 3_000, 30_000_000

// demo is one run.
type demo struct {
	Config
	cluster pinot.Config
	client  *pinot.Client
	release pinot.Release
	dataDir string
	decant  *app.App
	table   *calls.Table
	stream  *stream // nil if it was skipped

	undo []func(context.Context) error // run last first
}

// ErrInterrupted says that the demo was stopped before its end, and has cleaned up.
var ErrInterrupted = errors.New("interrupted")

// Run gives the demo and then, unless Exit is set, serves until ctx ends. It fails
// if Decant's answer ever differs from the broker's. Whatever it started or made is
// gone when it returns.
func Run(ctx context.Context, config Config) (err error) {
	if config.Rows < fewestRows || config.Rows > mostRows {
		return fmt.Errorf("--rows must be between %s and %s", thousands(fewestRows), thousands(mostRows))
	}
	d := &demo{Config: config}
	defer func() {
		if failed := d.cleanUp(ctx); errors.Is(err, ErrInterrupted) {
			err = cmp.Or(failed, err)
		} else {
			err = errors.Join(err, failed)
		}
	}()
	steps := []step{d.checkPorts, d.findPinot, d.startDecant, d.loadCalls, d.showTile, d.showLateData, d.showStream, d.showJoin, d.conclude}
	serve := d.serve
	if d.PinotOnly {
		steps, serve = []step{d.findPinot, d.loadCalls}, d.servePinot
	}
	for _, step := range steps {
		if err := step(ctx); ctx.Err() != nil {
			return ErrInterrupted
		} else if err != nil {
			return err
		}
	}
	if d.Exit {
		return nil
	}
	return serve(ctx)
}

// step is one part of the demo.
type step = func(context.Context) error

func (d *demo) conclude(context.Context) error {
	d.say("\nEvery answer through Decant was the same as Pinot's own.")
	return nil
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.Out, format+"\n", args...) }

func (d *demo) serve(ctx context.Context) error {
	d.say(`
Decant is serving until you press Ctrl-C. Open its web UI:
  %[2]s/decant/

  in place of the broker      %[1]s
  in place of the controller  %[2]s
  Pinot's own controller      %[3]s

Try, in another terminal (from a clone, "decant" is "go run ./cmd/decant"):
  decant sql --url %[2]s "%[4]s"
  decant sql --url %[2]s "SHOW MATERIALIZED VIEWS"
  curl %[1]s/query/sql -d '{"sql": "%[4]s"}'`, d.decant.QueryURL, d.decant.AdminURL, d.cluster.Controller, suggestion)
	if d.stream != nil {
		d.say(`  decant sql --url %s "%s"`, d.decant.AdminURL, liveTotals)
		defer d.trickle(ctx)()
	}
	return d.decant.Wait(ctx)
}

// borrowed reports whether the cluster is the user's, and outlives the demo.
func (d *demo) borrowed() bool { return d.Controller != "" }

func (d *demo) atEnd(release func()) {
	d.undo = append(d.undo, func(context.Context) error {
		release()
		return nil
	})
}

// removeAtEnd takes something off a borrowed cluster. The demo's own goes as a whole.
func (d *demo) removeAtEnd(remove func(context.Context) error) {
	if d.borrowed() {
		d.undo = append(d.undo, remove)
	}
}

func (d *demo) cleanUp(ctx context.Context) error {
	if d.decant != nil && ctx.Err() != nil {
		d.say("\nCleaning up.")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	var err error
	for _, undo := range slices.Backward(d.undo) {
		err = errors.Join(err, undo(ctx))
	}
	if err != nil {
		return fmt.Errorf("some of the demo's tables may be left on the cluster; another run removes them: %w", err)
	}
	if d.decant != nil {
		return os.RemoveAll(d.dataDir)
	}
	return nil
}

// unhurried is for a request that changes a borrowed cluster. Pinot carries on with
// one that its client abandons, and could finish it after the cleaning up.
func (d *demo) unhurried(ctx context.Context, request func(context.Context) error) error {
	if !d.borrowed() {
		return request(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(20*time.Second, cancel) })()
	return request(detached)
}

// patience is the longest wait for something that should take a moment.
const patience = 2 * time.Minute

// await asks until the answer is yes or an error.
func await(ctx context.Context, what string, happened func() (bool, error)) error {
	limit := time.After(patience)
	for {
		if yes, err := happened(); yes || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-limit:
			return fmt.Errorf("gave up waiting for %s", what)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
