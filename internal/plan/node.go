// Package plan holds the trees that say how an answer is put together.
//
// A node is plain data, and its file holds all that there is to it: its fields, how it
// prints, and what it does with its inputs. It reaches Pinot and memory only through a
// Runtime, which package exec provides. A rewritten query has this tree:
//
//	Finish             the select list, HAVING, ORDER BY and LIMIT; guards on the result
//	  Merge            states, by group
//	    ViewScan       a view's parts, from memory or from its storage table
//	    Recall         the rows that the views lack, from memory where it has them
//	      TableScan    the same from Pinot; guards that prove that no row counts twice
//
// A Top stands between Finish and Merge if the query keeps the first few of very many groups.
// A query with several blocks has such a tree for each, and an Outer that has Pinot run the rest.
// A build runs a Merge alone. A read of stored rows by name is a Delegate.
package plan

import (
	"context"
	"sync"

	"decant/catalog"
	"decant/freshness"
	"decant/internal/pinot"
	"decant/internal/storage/memory"
)

// Node is one step of a plan.
type Node interface {
	// Describe gives the node's own line, and any lines of detail after it.
	Describe() []Step
	Inputs() []Node
}

// Runtime is what nodes need in order to run. Its methods are safe for concurrent use.
type Runtime interface {
	// Contain runs a step, and turns a panic into an error.
	Contain(step func() error) error
	// InTime gives a context that ends while there is still time to forward the query.
	InTime(ctx context.Context) (context.Context, context.CancelFunc)
	// Reserve waits until there is memory for the plan's groups, and gives what to charge them to.
	// A second call says that the plan has dropped all that it charged so far.
	Reserve(ctx context.Context) (pinot.Meter, error)
	// Probe asks for the names and types of a query's columns. Its reply may be a remembered one.
	Probe(ctx context.Context, probe Probe) (*pinot.Result, error)
	// Ask sends a query that scans no rows, with the caller's rights. Its reply is a fresh one.
	Ask(ctx context.Context, query pinot.Query) (*pinot.Result, error)
	// InMemory gives a scan of a view's parts, or nil unless memory holds them and can run it.
	InMemory(scan *ViewScan) *memory.Scan
	// Recall gives a scan of a node's extracts, or nil if it lacks one or the table has changed.
	// It says whether the scan covers the Tail too.
	Recall(node *Recall) (scan *memory.Scan, withTail bool)
	// Unchanged reports whether a table is, after all that has been read, still as an inventory has it.
	Unchanged(ctx context.Context, inventory *freshness.Inventory, scope freshness.Scope) bool
	// AskStorage sends a query for states to a view's storage table.
	AskStorage(ctx context.Context, query pinot.Query) (*pinot.Result, error)
	// OnOneBroker calls read with a broker that answers all of some number of queries on a table.
	// It may call read again, with another broker.
	OnOneBroker(ctx context.Context, table pinot.TableName, queries int, read func(context.Context, Broker) error) error
	// PartMissing hears of a view whose storage lacks a part.
	PartMissing(view catalog.ID)
	// ProofFailed hears of a table that no longer serves the rows that a view was built from.
	ProofFailed(table pinot.TableName)
	// Start notes that a node begins to run. The node calls end with the rows that it gave.
	Start(node Node) (end func(rows int))
}

// Broker is one of Pinot's brokers.
type Broker struct {
	// AsCaller sends a query with the rights of whom the plan runs for.
	AsCaller func(context.Context, pinot.Query) (*pinot.Result, error)
	// AsDecant has Decant's own rights.
	AsDecant *pinot.Client
}

// leaf is the Inputs of a node that has none.
type leaf struct{}

func (leaf) Inputs() []Node { return nil }

func nodes[N Node](list []N) []Node {
	all := make([]Node, len(list))
	for i, node := range list {
		all[i] = node
	}
	return all
}

// together runs steps side by side, and stops the others when one fails. The last step runs
// on the caller's goroutine, so a lone one costs none.
func together(ctx context.Context, rt Runtime, steps ...func(context.Context) error) error {
	if len(steps) == 0 {
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	run := func(step func(context.Context) error) {
		if err := rt.Contain(func() error { return step(ctx) }); err != nil {
			stop(err)
		}
	}
	var running sync.WaitGroup
	last := len(steps) - 1
	for _, step := range steps[:last] {
		running.Go(func() { run(step) })
	}
	run(steps[last])
	running.Wait()
	return context.Cause(ctx)
}
