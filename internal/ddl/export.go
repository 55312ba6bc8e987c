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
	if err := x.Catalog.Sync(ctx); err != nil {
		return nil, refuse(http.StatusServiceUnavailable, "cannot read the catalog: %v", err)
	}
	definitions, snapshot := &Definitions{Statements: []string{}}, x.Catalog.Snapshot()
	for _, view := range snapshot.InOrder() {
		switch err := x.maySee(ctx, caller, view.Base); {
		case err == nil:
			definitions.Statements = append(definitions.Statements, statementsOf(view.View)...)
		case StatusOf(err) == http.StatusForbidden:
			definitions.Withheld++
		default:
			return nil, err
		}
	}
	return definitions, nil
}

func statementsOf(view *catalog.View) []string {
	statements := []string{Statement(view)}
	if view.Policy.Paused {
		statements = append(statements, (&sql.PauseView{Name: view.Name.SQL()}).String()+";")
	}
	return statements
}
