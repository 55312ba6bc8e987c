package ddl

import (
	"context"

	"decant/internal/ddl/statement"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
)

// Export gives the statements that make what the caller may see, in every database.
func (x *Executor) Export(ctx context.Context, caller pinot.Identity) (*statement.Definitions, error) {
	if err := x.sync(ctx); err != nil {
		return nil, err
	}
	definitions := &statement.Definitions{Statements: []string{}}
	for _, view := range x.Catalog.Snapshot().InOrder() {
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
	return definitions, nil
}

// exporter is an Extension whose statements define things that depend on views.
type exporter interface {
	Export(ctx context.Context, caller pinot.Identity) ([]string, error)
}
