package ddl

import (
	"fmt"
	"strings"

	"decant/internal/ddl/statement"
	"decant/internal/pinot"
	"decant/internal/sql"
)

// This file words the results of statements.

// about starts the result of a statement about one view.
func about(operation string, name pinot.TableName, format string, args ...any) *statement.Result {
	message := fmt.Sprintf(format, args...)
	return &statement.Result{
		Columns: []string{"message"}, Rows: [][]pinot.Value{{pinot.Text(message)}},
		Reply: statement.Reply{Operation: operation, Message: message, DatabaseName: name.Database(), TableName: name.With(pinot.Offline), TableType: pinot.Offline},
	}
}

// kind is what messages call a plain or a materialized view.
func kind(plain bool) string { return strings.ToLower(sql.ViewKind(plain)) }

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func operation(verb string, plain bool) string {
	return verb + "_" + strings.ReplaceAll(sql.ViewKind(plain), " ", "_")
}

func tense(request statement.Request, done, dry string) string {
	if request.DryRun {
		return dry
	}
	return done
}

func listing(operation, message string, columns ...string) *statement.Result {
	return &statement.Result{Columns: columns, Reply: statement.Reply{Operation: operation, Message: message, TableNames: []string{}}}
}

// addToListing adds a row, which starts with a name.
func addToListing(result *statement.Result, name string, rest ...pinot.Value) {
	result.Reply.TableNames = append(result.Reply.TableNames, name)
	result.Rows = append(result.Rows, append([]pinot.Value{pinot.Text(name)}, rest...))
}

// withDDL has a result show a statement in the place of its message.
func withDDL(result *statement.Result, text string) *statement.Result {
	result.Reply.DDL = text
	result.Columns = []string{"ddl"}
	result.Rows = [][]pinot.Value{{pinot.Text(text)}}
	return result
}
