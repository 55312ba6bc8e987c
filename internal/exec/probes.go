package exec

import (
	"context"
	"crypto/sha256"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
)

// probes remembers Pinot's replies to queries of no rows, which give the names and
// types of columns. Those depend only on the text, the options, the schema and the
// brokers' settings. Callers share them, since each has the right to every column.
type probes struct {
	replies *lru.Cache[[sha256.Size]byte, *pinot.Result]
}

func newProbes() *probes {
	replies, _ := lru.New[[sha256.Size]byte, *pinot.Result](4096) // fails only on a bad size
	return &probes{replies}
}

func probeKey(p *plan.Plan, query pinot.Query) [sha256.Size]byte {
	settings := p.Settings
	return sha256.Sum256(fmt.Append(nil, query.Table, " ", query.SQL, " ", query.Options, " ", p.Inventory.Shape,
		settings.Release, settings.NullHandling, settings.ExactDistinct))
}

func (c *probes) cached(p *plan.Plan, query pinot.Query) *pinot.Result {
	result, _ := c.replies.Get(probeKey(p, query))
	return result
}

func (c *probes) ask(ctx context.Context, client *pinot.Client, p *plan.Plan, query pinot.Query) (*pinot.Result, error) {
	result, err := client.Query(pinot.DespiteUnavailable(ctx), query)
	if err != nil {
		return nil, fmt.Errorf("ask for the query's columns: %w", err)
	}
	// The multi-stage engine's planner gives the types, and its servers report nothing while their versions differ.
	typedByServers := query.Options[pinot.OptionMultiStage] != "true"
	if result.Table == nil || typedByServers && result.SegmentsQueried == 0 {
		return nil, reason.ResultUnsure.Errorf("no server gave the types of the query's columns")
	}
	c.replies.Add(probeKey(p, query), result)
	return result, nil
}
