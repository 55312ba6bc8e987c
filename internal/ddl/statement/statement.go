// Package statement holds what the endpoints exchange with whatever runs Decant's own
// statements, so that they need not know how a statement is compiled or carried out.
package statement

import (
	"context"
	"net/http"
	"regexp"

	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/rewrite"
)

// Runner runs statements.
type Runner interface {
	// Run runs one statement.
	Run(ctx context.Context, request Request) (*Result, error)
	// Export gives the statements that make what the caller may see.
	Export(ctx context.Context, caller pinot.Identity) (*Definitions, error)
}

// Request is a statement and who sent it.
type Request struct {
	SQL      string
	Caller   pinot.Identity
	Database string // the header
	// From is the address that the request came from, or else the part of Decant that made it.
	From   string
	DryRun bool
	// ReadOnly refuses the statements that change something, as a GET must.
	ReadOnly bool
	// ByDecant marks a statement that Decant wrote itself. No other may make an automatic view.
	ByDecant bool
	// QueryOptions and MultiStageRoute are what EXPLAIN REWRITE plans with.
	QueryOptions    string
	MultiStageRoute bool
}

// Result is a statement's outcome, as a Reply for /sql/ddl and as a table for the
// query routes.
type Result struct {
	// Created says that the statement made something new.
	Created bool
	Reply   Reply
	Columns []string
	Rows    [][]pinot.Value
}

var endsInUnit = regexp.MustCompile(`(Buckets|Bytes|Hits|Ms|Rows)$`)

// Types gives the types of the Columns. Those whose names end in a unit are numbers.
func (r *Result) Types() []pinot.DataType {
	types := make([]pinot.DataType, len(r.Columns))
	for i, name := range r.Columns {
		types[i] = pinot.String
		if endsInUnit.MatchString(name) {
			types[i] = pinot.Long
		}
	}
	return types
}

// Reply has the fields of Pinot's reply to a DDL statement.
type Reply struct {
	Operation     string             `json:"operation"`
	Message       string             `json:"message"`
	DryRun        *bool              `json:"dryRun,omitempty"`
	DatabaseName  string             `json:"databaseName,omitempty"`
	TableName     pinot.TableName    `json:"tableName,omitempty"`
	TableType     pinot.TableType    `json:"tableType,omitempty"`
	IfNotExists   *bool              `json:"ifNotExists,omitempty"`
	IfExists      *bool              `json:"ifExists,omitempty"`
	Schema        *pinot.Schema      `json:"schema,omitempty"`
	TableConfig   *pinot.TableConfig `json:"tableConfig,omitempty"`
	Warnings      []string           `json:"warnings,omitempty"`
	DeletedTables []pinot.TableName  `json:"deletedTables,omitzero"`
	TableNames    []string           `json:"tableNames,omitzero"`
	DDL           string             `json:"ddl,omitempty"`
	Plan          []rewrite.Step     `json:"plan,omitempty"`
	Description   []Fact             `json:"description,omitempty"`

	// Change is what a CREATE does to its view. Amendments say how the schedule and the properties change.
	Change     Change   `json:"change,omitempty"`
	Amendments []string `json:"amendments,omitempty"`
	// Kept are the properties that ALTER set, and that a replaced view keeps.
	Kept []string `json:"kept,omitempty"`
}

// Fact is one line of DESCRIBE.
type Fact struct {
	Section string `json:"section"`
	Name    string `json:"name"`
	Value   string `json:"value"`
}

// Change is how much work a CREATE statement takes.
type Change string

// The changes.
const (
	New       Change = "new"       // there was no such view
	Unchanged Change = "unchanged" // the view had that definition
	Amended   Change = "amended"   // the view keeps its rows
	Derived   Change = "derived"   // new rows are computed from the states that the view stores
	Rebuilt   Change = "rebuilt"   // new rows are computed from the view's inputs
)

// Definitions is a catalog as a script.
type Definitions struct {
	// Statements each end in a semicolon, and come after those that they depend on.
	Statements []string `json:"statements"`
	// Withheld counts the views that the caller may not see.
	Withheld int `json:"withheld"`
}

// Status is the HTTP status that /sql/ddl gives the result.
func (r *Result) Status() int {
	if r.Created {
		return http.StatusCreated
	}
	return http.StatusOK
}

var statuses = map[refusal.Kind]int{
	refusal.Invalid:         http.StatusBadRequest,
	refusal.Unauthenticated: http.StatusUnauthorized,
	refusal.Forbidden:       http.StatusForbidden,
	refusal.NotFound:        http.StatusNotFound,
	refusal.Conflict:        http.StatusConflict,
	refusal.Unavailable:     http.StatusServiceUnavailable,
	refusal.Failed:          http.StatusInternalServerError,
}

// StatusOf is the HTTP status that /sql/ddl gives an error.
func StatusOf(err error) int { return statuses[refusal.KindOf(err)] }
