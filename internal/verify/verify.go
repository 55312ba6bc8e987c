// Package verify compares views' answers with the broker's on live traffic, off the
// request's path, and quarantines a view that proves wrong.
//
// Two right answers can differ: rows arrive between them, now() moves, a LIMIT cuts
// through ties, sums round. So a difference only starts an inquiry. That asks a form
// of the query which has one right answer (see unambiguous), of one view at a time, and
// convicts only if both sides repeat themselves while the table stands still.
package verify

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"decant/broker"
	"decant/catalog"
	"decant/freshness"
	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/timerange"
	"decant/rewrite"
)

// Verdict is what became of one sample.
type Verdict string

// The verdicts, from the best to the worst.
const (
	Same Verdict = "same"
	// Explained answers differed, but no longer do with chance and change taken out.
	Explained Verdict = "explained"
	// Skipped samples came while the Verifier was busy.
	Skipped Verdict = "skipped"
	// Inconclusive says that a query failed, or that the table kept changing.
	Inconclusive Verdict = "inconclusive"
	// Wrong says that a view was quarantined.
	Wrong Verdict = "wrong"
)

// Verdicts lists them all.
var Verdicts = []Verdict{Same, Explained, Skipped, Inconclusive, Wrong}

// Config is what a Verifier needs.
type Config struct {
	Client  *pinot.Client
	Catalog *catalog.Catalog
	Monitor *freshness.Monitor
	Queries *broker.Endpoint

	Share       float64
	Concurrency int
	// Pause is the time between the rounds of an inquiry.
	Pause  time.Duration
	Report func(Verdict)
	Now    func() time.Time
	Log    *slog.Logger
}

// Verifier is a broker.Sampler. It works only while Run runs.
type Verifier struct {
	Config
	waiting chan broker.Sample
}

// New makes a Verifier.
func New(config Config) *Verifier {
	return &Verifier{Config: config, waiting: make(chan broker.Sample, 4*config.Concurrency)}
}

// Wants reports whether to sample a query. It picks the Share of them at random.
func (v *Verifier) Wants() bool { return rand.Float64() < v.Share }

// Take queues a sample, or skips it if the queue is full, so that a request never waits.
func (v *Verifier) Take(sample broker.Sample) {
	select {
	case v.waiting <- sample:
	default:
		v.Report(Skipped)
	}
}

// Run verifies samples until ctx ends.
func (v *Verifier) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range v.Concurrency {
		workers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case sample := <-v.waiting:
					v.Report(v.judge(ctx, sample))
				}
			}
		})
	}
}

// longest bounds the work on one sample.
const longest = 5 * time.Minute

func (v *Verifier) judge(ctx context.Context, sample broker.Sample) Verdict {
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	verdict := Inconclusive
	err := panics.Contain(v.Log, "verifying a query", func() (err error) {
		verdict, err = v.verdictOn(ctx, sample)
		return err
	})
	if err != nil {
		v.Log.Debug("cannot verify a query", "view", sample.Plan.MainView().Name, "error", err)
	}
	return verdict
}

func (v *Verifier) verdictOn(ctx context.Context, sample broker.Sample) (Verdict, error) {
	options := optionsOf(sample)
	c, err := v.answerBothWays(ctx, sample, v.Client, sample.Request.Select, options)
	if err != nil {
		return Inconclusive, err
	}
	if c.difference(firstLook) == nil {
		return Same, nil
	}
	verdict := Explained
	for _, view := range sample.Plan.Views() {
		evidence, failure := v.inquire(ctx, sample, options.With(optionView, string(view.View.Name)))
		if evidence != nil {
			failure = v.quarantine(ctx, sample, evidence)
			if failure == nil {
				return Wrong, nil
			}
		}
		if failure != nil {
			verdict = Inconclusive
			err = failure
		}
	}
	return verdict, err
}

// quarantine logs first, so that the evidence outlives a failure to write the catalog.
func (v *Verifier) quarantine(ctx context.Context, sample broker.Sample, evidence *comparison) error {
	v.logEvidence("a view gave a wrong answer and is quarantined; REFRESH MATERIALIZED VIEW rebuilds it", sample, evidence)
	return v.Catalog.Alter(ctx, evidence.plan.MainView().ID, func(view *catalog.View) error {
		view.Quarantined = timerange.At(v.Now())
		return nil
	})
}

func (v *Verifier) logEvidence(message string, sample broker.Sample, evidence *comparison) {
	v.Log.Error(message,
		"view", evidence.plan.MainView().Name, "query", excerpt(sample.SQL), "compared", excerpt(evidence.sql), "difference", excerpt(evidence.fault.Error()),
		"view_answer", excerpt(fmt.Sprint(evidence.fromViews.ResultTable.Rows)),
		"broker_answer", excerpt(fmt.Sprint(evidence.fromBroker.ResultTable.Rows)),
		"plan", excerpt((&rewrite.Decision{Plan: evidence.plan}).String()))
}

func excerpt(text string) string { return fmt.Sprintf("%.4000s", text) }
