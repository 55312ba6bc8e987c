package ddl

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// Export gives the statements that make what the caller may see, in every database. They can be run twice.
// It leaves out automatic views, which make themselves. One that something else reads is given as a user's.
func (x *Executor) Export(ctx context.Context, caller pinot.Identity) (*statement.Definitions, error) {
	if err := x.sync(ctx); err != nil {
		return nil, err
	}
	// Such an export would pass for a backup, and might be written over a good one.
	if standing := x.Refresher.Storage.Auditor.Standing(ctx); standing.NeedsRecovery() {
		return nil, refusal.Unavailable.Errorf("%s", standing.Warning())
	}
	definitions := &statement.Definitions{Statements: []string{}}
	snapshot := x.Catalog.Snapshot()
	for _, view := range snapshot.InOrder() {
		if view.Automatic() && len(view.Sinks) == 0 && len(snapshot.Readers(view)) == 0 {
			continue
		}
		err := x.Rights.Of(caller).MaySeeView(ctx, view)
		switch {
		case err == nil:
			definitions.Statements = append(definitions.Statements, define.Statements(view.View)...)
		case refusal.KindOf(err) == refusal.Forbidden:
			definitions.Withheld++
		default:
			return nil, err
		}
	}
	for _, extension := range x.Extensions {
		if exporter, ok := extension.(exporter); ok {
			statements, err := exporter.Export(ctx, caller)
			if err != nil {
				return nil, err
			}
			definitions.Statements = append(definitions.Statements, statements...)
		}
	}
	for i, text := range definitions.Statements {
		script, err := sql.Parse(text)
		if err != nil {
			return nil, err
		}
		if create, ok := script.Statement.(*sql.CreateView); ok {
			create.Properties = slices.DeleteFunc(create.Properties, func(p sql.Property) bool { return p.Key == catalog.AutomaticProperty })
		}
		Repeatable(script.Statement)
		definitions.Statements[i] = script.Statement.String() + ";"
	}
	return definitions, nil
}

// Repeatable changes a CREATE statement so that it succeeds, and does nothing, the second time.
func Repeatable(parsed sql.Statement) {
	switch s := parsed.(type) {
	case *sql.CreateView:
		s.OrReplace = true
		s.IfNotExists = false
	case *sql.CreateIndex:
		s.IfNotExists = true
	case *sql.CreateSink:
		s.IfNotExists = true
	}
}

// exporter is an Extension whose statements define things that depend on views.
type exporter interface {
	Export(ctx context.Context, caller pinot.Identity) ([]string, error)
}
