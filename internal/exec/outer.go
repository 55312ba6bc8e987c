package exec

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"decant/internal/panics"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/reason"
	"decant/internal/sql"
)

// blocksAtOnce bounds the blocks of one query that run side by side.
const blocksAtOnce = 4

// runOuter runs each block as a plan of its own, and then has Pinot run the rest with the caller's rights.
func (e *Executor) runOuter(ctx context.Context, request Request) (*Result, error) {
	account, err := e.budget.open(ctx, memoryPatience, func() pinot.ByteSize { return 0 })
	if err != nil {
		return nil, err
	}
	r := &run{executor: e, Request: request, account: account}
	var rows *plan.Rows
	err = r.Contain(func() (err error) {
		rows, err = r.outer(ctx)
		return err
	})
	if err == nil {
		return &Result{rows, account}, nil
	}
	account.close()
	if errors.Is(err, pinot.ErrOverQuota) {
		return nil, reason.QuotaLow.Errorf("%v", err)
	}
	return nil, err
}

func (r *run) outer(ctx context.Context) (*plan.Rows, error) {
	outer := r.Plan.Outer
	end := r.Start(outer)
	if err := r.checkSubqueries(ctx); err != nil {
		return nil, err
	}
	constants, rows, err := r.blocks(ctx)
	if err != nil {
		return nil, err
	}
	ctx = pinot.ForPlan(ctx)
	rest := pinot.Query{
		Table: r.Plan.Table, SQL: outer.With(constants).String(), Options: outer.Options,
		Constant: len(outer.Unserved) == 0, Meter: r.account.charge,
	}
	if !rest.Constant {
		rest.Table = outer.Unserved[0]
	}
	reply, err := r.executor.Client.As(r.Caller).Query(ctx, rest)
	if err != nil {
		return nil, fmt.Errorf("run the rest of the query: %w", err)
	}
	if reply.Table == nil || reply.RowFilters {
		return nil, reason.ResultUnsure.Errorf("the rest of the query gave no table, or was read through a row filter")
	}
	if _, err := r.columnsOf(ctx, outer.Explain, reply.Table.Schema); err != nil {
		return nil, fmt.Errorf("have the query planned: %w", err)
	}
	rows.Schema, err = r.columnsOf(ctx, outer.Original, reply.Table.Schema)
	if err != nil {
		return nil, fmt.Errorf("ask for the query's columns: %w", err)
	}
	if err := plan.SameColumns(reply.Table.Schema, rows.Schema); err != nil {
		return nil, err
	}
	rows.Verbatim = reply.Table.Cells
	rows.Stats.Add(reply.Stats)
	rows.Matched += reply.DocsScanned
	end(reply.Len())
	return rows, nil
}

// blocks gives each block's rows as a query, and the sum of their statistics.
func (r *run) blocks(ctx context.Context) ([]*sql.Select, *plan.Rows, error) {
	blocks := r.Plan.Outer.Blocks
	constants := make([]*sql.Select, len(blocks))
	each := make([]plan.Rows, len(blocks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(blocksAtOnce)
	if r.Measures != nil {
		group.SetLimit(1) // the runs share the map
	}
	for i, block := range blocks {
		group.Go(func() error {
			return panics.Contain(r.executor.Log, "running a block", func() (err error) {
				constants[i], each[i], err = r.block(ctx, block)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	all := &plan.Rows{FromMemory: true}
	for _, rows := range each {
		all.Stats.Add(rows.Stats)
		all.Matched += rows.Matched
		all.FromMemory = all.FromMemory && rows.FromMemory
		all.Recalled = all.Recalled || rows.Recalled
		all.Cold = all.Cold || rows.Cold
	}
	return constants, all, nil
}

// block gives a block's memory back at once, so that no query holds some while it waits for more.
func (r *run) block(ctx context.Context, block *plan.Block) (*sql.Select, plan.Rows, error) {
	request := r.Request
	request.Plan = block.Plan
	result, err := r.executor.Run(ctx, request)
	if err != nil {
		return nil, plan.Rows{}, fmt.Errorf("%s: %w", block.Name, err)
	}
	defer result.Close()
	constant, err := block.Constant(result.Rows)
	if err != nil {
		return nil, plan.Rows{}, err
	}
	statistics := *result.Rows
	statistics.Cells = nil
	// Each value is a node of the tree, and then a part of the query's text and of its request.
	const bytesPerValue = 128
	return constant, statistics, r.account.charge(pinot.ByteSize(bytesPerValue * len(result.Cells) * len(result.Schema.Types)))
}

func (r *run) checkSubqueries(ctx context.Context) error {
	for _, subquery := range r.Plan.Outer.Subqueries {
		_, err := r.columnsOf(pinot.ForPlan(ctx), subquery, pinot.DataSchema{})
		if slices.ContainsFunc(pinot.QueryFaults, func(code pinot.ErrorCode) bool { return pinot.HasCode(err, code) }) {
			return reason.UnsupportedQuery.Errorf("a subquery may read a column of the query around it: %v", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// accepted remembers the columns of queries that Pinot has planned and not run.
type accepted = lru.Cache[[sha256.Size]byte, acceptance]

type acceptance struct {
	schema pinot.DataSchema
	at     time.Time
}

// unwatchedFor is how long an acceptance holds if the rest reads tables, whose schemas nobody watches.
const unwatchedFor = time.Minute

func newAccepted() *accepted {
	known, _ := lru.New[[sha256.Size]byte, acceptance](4096) // fails only on a bad size
	return known
}

// columnsOf has Pinot plan a query that it need not run. Queries that differ only in their values share the answer, as long
// as their rests have the same columns. A value that Pinot refuses, or that changes a type, is in a block or in the rest too.
func (r *run) columnsOf(ctx context.Context, query string, rest pinot.DataSchema) (pinot.DataSchema, error) {
	p := r.Plan
	options := p.Root.Names.Options
	text := fmt.Append(nil, sql.Blanked(query), " ", p.Outer.Tables, options, rest, p.Settings.Release)
	for _, block := range p.Blocks() {
		text = fmt.Append(text, " ", block.Inventory.Shape)
	}
	key := sha256.Sum256(text)
	known, ok := r.executor.accepted.Get(key)
	if ok && (len(p.Outer.Unserved) == 0 || time.Since(known.at) < unwatchedFor) {
		return known.schema, nil
	}
	reply, err := r.executor.Client.As(r.Caller).Query(pinot.DespiteUnavailable(ctx), pinot.Query{Table: p.Table, SQL: query, Options: options})
	if err != nil {
		return rest, err
	}
	if reply.Table == nil {
		return rest, reason.ResultUnsure.Errorf("Pinot did not give the query's columns")
	}
	r.executor.accepted.Add(key, acceptance{reply.Table.Schema, time.Now()})
	return reply.Table.Schema, nil
}
