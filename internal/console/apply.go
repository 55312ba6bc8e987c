package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"decant/internal/ddl/apply"
)

// ApplyConfig is the flags of decant apply.
type ApplyConfig struct {
	Connection `embed:""`

	Paths          []string `arg:"" name:"path" help:"A file of CREATE statements, or a folder whose .sql files are read at any depth; - is standard input."`
	DryRun         bool     `help:"Print the plan, and change nothing."`
	Prune          bool     `help:"Also drop the views, indexes and sinks that the files do not define, in the databases that the files are about. Automatic views stay."`
	DiscardHistory []string `placeholder:"VIEW" help:"A view that may lose buckets which cannot be built again; repeat for several."`
	Database       string   `placeholder:"NAME" help:"The database of the tables and views that name none."`

	In  io.Reader `kong:"-"`
	Out io.Writer `kong:"-"`
}

// Apply makes the views, indexes and sinks match some files.
func Apply(ctx context.Context, config ApplyConfig) error {
	if err := config.apply(ctx); err != nil {
		return errors.New(harmless(err.Error())) // it may quote data
	}
	return nil
}

func (c ApplyConfig) apply(ctx context.Context) error {
	sources, err := readSources(c.Paths, c.In)
	if err != nil {
		return err
	}
	if len(sources) == 0 {
		return fmt.Errorf("there is no statement in %s; a folder's files must end in .sql", strings.Join(c.Paths, ", "))
	}
	client, err := c.connect(c.Database)
	if err != nil {
		return err
	}
	plan, err := client.plan(ctx, apply.Request{Sources: sources, Prune: c.Prune, DiscardHistory: c.DiscardHistory})
	if err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	c.say("%s", formatPlan(plan))
	if len(plan.Steps) == 0 {
		return nil
	}
	if c.DryRun {
		c.say("This was a dry run; nothing was changed.")
		return nil
	}
	c.say("")
	for i, step := range plan.Steps {
		result, err := client.execute(ctx, step.SQL)
		if err != nil {
			where := strings.TrimPrefix(step.Place+": ", ": ")
			return fmt.Errorf("%scannot %s %s: %w; steps done: %d of %d; apply again to do the rest", where, step.Action, step.Object, err, i, len(plan.Steps))
		}
		for _, row := range result.ResultTable.Rows {
			c.say("%s", cellText(row[0]))
		}
	}
	return nil
}

func (c ApplyConfig) say(format string, args ...any) {
	fmt.Fprintln(c.Out, harmless(fmt.Sprintf(format, args...)))
}

// formatPlan gives a line for each step, and then a summary.
func formatPlan(plan *apply.Plan) string {
	var lines []string
	for _, step := range plan.Steps {
		line := fmt.Sprintf("  %-7s %s", step.Action, step.Object)
		if step.Detail != "" {
			line += " (" + step.Detail + ")"
		}
		lines = append(lines, line)
	}
	if len(plan.Steps) == 0 {
		lines = append(lines, fmt.Sprintf("Nothing to do: %d unchanged.", plan.Unchanged))
	} else {
		lines = append(lines, fmt.Sprintf("Plan: %d to do, %d unchanged.", len(plan.Steps), plan.Unchanged))
	}
	for _, kept := range plan.Kept {
		lines = append(lines, "The "+kept)
	}
	if len(plan.Undefined) > 0 {
		lines = append(lines, "Not in the files, and left alone without --prune: "+strings.Join(plan.Undefined, ", ")+".")
	}
	return strings.Join(lines, "\n")
}

// plan asks the admin port for the steps.
func (c *Client) plan(ctx context.Context, request apply.Request) (*apply.Plan, error) {
	body, _ := json.Marshal(request) // strings always marshal
	r, err := c.send(ctx, http.MethodPost, c.adminURL+apply.Route, body)
	if err != nil {
		return nil, err
	}
	if r.lacksRoute() {
		return nil, fmt.Errorf("%s makes no plans; give --url the address of Decant's --admin-listen port, with no path", c.adminURL)
	}
	plan := &apply.Plan{}
	return plan, r.decode(plan)
}
