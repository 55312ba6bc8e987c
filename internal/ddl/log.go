package ddl

import (
	"decant/internal/ddl/statement"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// logChange records who sent a statement that changes something, and what came of it. A statement
// is printed from its tree, without its options. One that failed may hold anything, such as a password
// in a URL, so only its verb and object are kept, and not the error, which may quote it.
func (x *Executor) logChange(request statement.Request, parsed sql.Statement, result *statement.Result, err error) {
	if request.DryRun {
		return
	}
	log := x.Log.With("user", request.User(), "from", request.From)
	if request.Database != "" {
		log = log.With("database", request.Database)
	}
	if err != nil {
		log.Info("a statement failed", "statement", subject(parsed), "refusal", refusal.KindOf(err))
		return
	}
	log.Info("ran a statement", "statement", parsed.String(), "result", result.Reply.Message)
}

// subject is the start of a statement, up to the name of what it is about.
func subject(parsed sql.Statement) string {
	switch s := parsed.(type) {
	case *sql.CreateView:
		return "CREATE " + sql.ViewKind(s.Plain) + " " + s.Name.String()
	case *sql.AlterView:
		return "ALTER MATERIALIZED VIEW " + s.Name.String()
	case *sql.CreateSink:
		return "CREATE SINK " + s.Name.String()
	}
	return parsed.String() // the others hold only names and times
}
