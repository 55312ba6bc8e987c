// Command bench compares the base table, a star-tree index and Decant on one real
// Pinot, and prints the figures as Markdown. A wrong answer fails the run.
// It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// benchCase is a part of the benchmark that can be run alone.
type benchCase struct {
	name string
	run  func(*rig, context.Context) error
}

// The table of many segments comes last, since it keeps Pinot's controller busy.
var cases = []benchCase{
	{"exact", (*rig).exactCounts},
	{"closed", (*rig).closedRanges},
	{"now", (*rig).untilNowOffline},
	{"window", (*rig).windows},
	{"ssb", (*rig).starSchema},
	{"stream", (*rig).untilNowOnStream},
	{"hybrid", (*rig).untilNowOnHybrid},
	{"upsert", (*rig).upserts},
	{"replicas", (*rig).upsertsWithReplicas},
	{"year", (*rig).year},
	{"bucket", (*rig).largeBucket},
	{"large", (*rig).largeView},
	{"segments", (*rig).manySegments},
}

type options struct {
	only    []string
	scale   float64
	samples int
	cluster string
	clean   bool
	// otherDecant is a binary to measure in place of the checkout.
	otherDecant string
}

// keeps reports whether tables and views are left for the next run.
func (o options) keeps() bool { return o.cluster != "" && !o.clean }

// scaled applies -scale to a size.
func (o options) scaled(full, least int) int { return max(int(float64(full)*o.scale), least) }

func parseOptions() (options, error) {
	var names []string
	for _, c := range cases {
		names = append(names, c.name)
	}
	var o options
	only := flag.String("only", strings.Join(names, ","), "The `cases` to run.")
	flag.Float64Var(&o.scale, "scale", 1, "The share of the full size to load, such as 0.01 for a quick check.")
	flag.IntVar(&o.samples, "samples", 30, "The timed queries of each kind. Ranges that end now get twice as many.")
	flag.StringVar(&o.cluster, "cluster", "", "A running Pinot, as `controller,broker[,zookeeper]`. Offline tables and their views stay there for the next run.\n"+
		"By default one is started, of the release that DECANT_PINOT_HOME or DECANT_PINOT_VERSION names.")
	flag.BoolVar(&o.clean, "clean", false, "With -cluster, delete the tables and views of the cases that ran.")
	flag.StringVar(&o.otherDecant, "decant", "", "A `binary` of Decant to measure, such as an earlier release. By default the checkout is built.")
	flag.Parse()
	o.only = strings.Split(*only, ",")
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("there is no case %q; the cases are %s", name, strings.Join(names, ", "))
		}
	}
	if o.scale <= 0 || o.scale > 1 || o.samples < 1 {
		return o, errors.New("-scale must be above 0 and at most 1, and -samples at least 1")
	}
	return o, nil
}

func main() {
	if err := run(); err != nil {
		progress("bench: %v", err)
		os.Exit(1)
	}
}

func run() error {
	o, err := parseOptions()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	r := &rig{options: o}
	defer r.close()
	if err := r.open(ctx); err != nil {
		return err
	}
	for _, c := range cases {
		if !slices.Contains(o.only, c.name) {
			continue
		}
		done := step("Case %s", c.name)
		if err := c.run(r, ctx); err != nil {
			return fmt.Errorf("case %s: %w", c.name, err)
		}
		done()
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// step reports that something begins, and gives a function that reports how long it took.
func step(format string, args ...any) (done func()) {
	what := fmt.Sprintf(format, args...)
	began := time.Now()
	progress("%s", what)
	return func() { progress("%s took %.1f s", what, time.Since(began).Seconds()) }
}
