package ddl

import (
	"context"
	"net/http"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// Definitions is a catalog as a script.
type Definitions struct {
	// Statements each end in a semicolon, and come after those that they depend on.
	Statements []string `json:"statements"`
	// Withheld counts the views that the caller may not see.
	Withheld int `json:"withheld"`
}

// Export gives the statements that make what the caller may see, in every database.
func (x *Executor) Export(ctx context.Context, caller pinot.Identity) (*Definitions, error) {
	if err := x.sync(ctx); err != nil {
		return nil, err
	}
	definitions, snapshot := &Definitions{Statements: []string{}}, x.Catalog.Snapshot()
	for _, view := range snapshot.InOrder() {
		switch err := x.maySeeView(ctx, caller, view); {
		case err == nil:
			definitions.Statements = append(definitions.Statements, Statements(view.View)...)
		case StatusOf(err) == http.StatusForbidden:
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

// Statements gives a view's CREATE statement, and then those for its indexes and its pause.
func Statements(view *catalog.View) []string {
	statements := []string{Statement(view)}
	for _, index := range view.Indexes {
		statements = append(statements, IndexStatement(view, index))
	}
	if view.Policy.Paused {
		statements = append(statements, (&sql.PauseView{Name: view.Name.AsWritten()}).String()+";")
	}
	return statements
}
