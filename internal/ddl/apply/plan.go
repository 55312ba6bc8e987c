// Package apply works out the statements that make a cluster's views, indexes and sinks match
// some definitions. It changes nothing: decant apply prints the plan, and sends its statements one by one.
//
// The statements are ordinary ones, so each is checked again when it runs. A plan only decides which
// are needed and in what order, and finds by dry runs those that would fail.
package apply

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/access/rights"
	"decant/internal/ddl"
	"decant/internal/ddl/statement"
	"decant/internal/refusal"
	"decant/internal/sink"
	"decant/internal/sql"
)

// Request asks for a plan.
type Request struct {
	Sources []Source `json:"sources"`
	// Prune drops what no statement defines, in the databases that the statements are about.
	Prune bool `json:"prune"`
	// DiscardHistory names the views that may lose buckets which cannot be built again.
	DiscardHistory []string `json:"discardHistory"`
}

// Source is a statement, and where it begins.
type Source struct {
	SQL  string `json:"sql"`
	File string `json:"file"`
	Line int    `json:"line"`
}

// Plan is what is to be done.
type Plan struct {
	Steps []Step `json:"steps"`
	// Unchanged counts the statements that need nothing done.
	Unchanged int `json:"unchanged"`
	// Kept says which views have properties from ALTER that their definitions do not name.
	Kept []string `json:"kept"`
	// Undefined are the objects that Prune would drop. It is empty with Prune.
	Undefined []string `json:"undefined"`
}

// Step is one statement to run.
type Step struct {
	Action Action `json:"action"`
	// Object is a kind and a name, such as "index by_city".
	Object string `json:"object"`
	Detail string `json:"detail,omitempty"`
	SQL    string `json:"sql"`
	// Place is the file and line of the object's definition, if it has one.
	Place string `json:"place,omitempty"`
}

// Action is what a Step does to its object.
type Action string

// The actions.
const (
	Create  Action = "create"
	Replace Action = "replace"
	Alter   Action = "alter"
	Pause   Action = "pause"
	Resume  Action = "resume"
	Drop    Action = "drop"
)

// Planner makes plans.
type Planner struct {
	Statements *ddl.Executor
	Sinks      *sink.Manager
}

// planning is the making of one plan.
type planning struct {
	*Planner
	Request
	sender   statement.Request // with no SQL
	caller   rights.Caller
	snapshot *catalog.Snapshot
	wanted   *definitions
	// surplus is what Prune drops.
	surplus surplus
	// changing are the views that the plan creates or replaces.
	changing map[viewKey]*newView
	plan     Plan
}

// Plan gives the steps for a request of some sender, or the first reason why they would fail.
func (p *Planner) Plan(ctx context.Context, sender statement.Request, request Request) (*Plan, error) {
	wanted, err := read(request.Sources, sender.Database)
	if err != nil {
		return nil, err
	}
	if err := p.Statements.Catalog.Sync(ctx); err != nil {
		return nil, refusal.Unavailable.Errorf("cannot read the catalog: %v", err)
	}
	g := &planning{
		Planner: p, Request: request, sender: sender, caller: p.Statements.Rights.Of(sender.Caller),
		snapshot: p.Statements.Catalog.Snapshot(), wanted: wanted, changing: map[viewKey]*newView{},
	}
	// Whatever can wait is dropped last, so that a failure on the way loses nothing.
	stages := []func(context.Context) error{g.findSurplus, g.planViews, g.planIndexes, g.planSinks, g.planPauses, g.dropSurplusViews}
	for _, stage := range stages {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	return &g.plan, nil
}

// add appends a step, unless the plan has its statement already.
func (g *planning) add(step Step) {
	if !slices.ContainsFunc(g.plan.Steps, func(other Step) bool { return other.SQL == step.SQL }) {
		g.plan.Steps = append(g.plan.Steps, step)
	}
}

// try gives the outcome of a dry run.
func (g *planning) try(ctx context.Context, text string) (*statement.Result, error) {
	request := g.sender
	request.SQL = text
	request.DryRun = true
	return g.Statements.Run(ctx, request)
}

// addTried adds a step if a dry run of it succeeds.
func (g *planning) addTried(ctx context.Context, step Step) error {
	if _, err := g.try(ctx, step.SQL); err != nil {
		return step.blame(err)
	}
	g.add(step)
	return nil
}

// blame says which step an error is about.
func (s Step) blame(err error) error {
	if s.Place == "" {
		return refusal.KindOf(err).Errorf("cannot %s %s: %v", s.Action, s.Object, err)
	}
	return refusal.KindOf(err).Errorf("%s: %s: %v", s.Place, s.Object, err)
}

func (g *planning) planPauses(ctx context.Context) error {
	for _, pause := range g.wanted.pauses {
		step := pause.step(Pause, "")
		if pause.statement.Resume {
			step.Action = Resume
		}
		existing := g.snapshot.Named(pause.name)
		paused := existing != nil && existing.Policy.Paused
		switch {
		case paused != pause.statement.Resume:
			g.plan.Unchanged++
		case existing == nil:
			g.add(step)
		default:
			if err := g.addTried(ctx, step); err != nil {
				return err
			}
		}
	}
	return nil
}

func viewObject(plain bool, name sql.TableName) string {
	if plain {
		return "view " + name.String()
	}
	return "materialized view " + name.String()
}
