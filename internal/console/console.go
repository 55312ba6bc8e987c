// Package console is Decant's SQL client for the command line. Results go to
// standard output, and all that is said about them to standard error.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"decant/internal/console/progress"
)

// Config is the flags of decant sql.
type Config struct {
	Connection `embed:""`

	Statement string `arg:"" optional:"" help:"The SQL to run, in quotes. Without it or --file, SQL is read from standard input, or at a prompt."`
	File      string `short:"f" placeholder:"FILE" help:"A file of statements, each ending in a semicolon; - is standard input. The first failure stops the rest."`
	Format    string `default:"table" enum:"table,json,csv" help:"How to print results: table, json or csv."`
	Database  string `placeholder:"NAME" help:"The database of the tables and views that name none."`

	In          io.Reader `kong:"-"`
	Out, Status io.Writer `kong:"-"`
}

type session struct {
	Config
	client  *Client
	printed bool // a result already
}

// Run runs statements until one fails, or a prompt until the user leaves it.
func Run(ctx context.Context, config Config) error {
	if err := run(ctx, config); err != nil {
		return errors.New(harmless(err.Error())) // it may quote data
	}
	return nil
}

func run(ctx context.Context, config Config) error {
	client, err := config.connect(config.Database)
	if err != nil {
		return err
	}
	s := &session{Config: config, client: client}
	if s.Statement == "" && s.File == "" && progress.IsTerminal(s.In) {
		return s.prompt(ctx)
	}
	text, err := s.read()
	if err != nil {
		return err
	}
	script, err := split(text)
	if err == nil && len(script.statements) == 0 {
		err = errors.New("there is no statement to run")
	}
	if err != nil {
		return err
	}
	return s.runAll(ctx, script.statements)
}

func (s *session) read() (string, error) {
	var data []byte
	var err error
	switch {
	case s.Statement != "" && s.File != "":
		err = errors.New("give a statement or --file, not both")
	case strings.HasSuffix(s.Statement, ".sql") && !strings.ContainsAny(s.Statement, " \n"):
		err = fmt.Errorf("to run a file, write --file %s", s.Statement)
	case s.Statement != "":
		data = []byte(s.Statement)
	case s.File != "" && s.File != "-":
		data, err = os.ReadFile(s.File)
	default:
		data, err = io.ReadAll(s.In)
	}
	if err != nil {
		return "", err
	}
	return decodeText(data)
}

func (s *session) runAll(ctx context.Context, statements []statement) error {
	for _, statement := range statements {
		result, err := s.client.Execute(ctx, statement.text, s.Status)
		if err == nil {
			err = s.print(result)
		}
		if err != nil && (len(statements) > 1 || statement.line > 1) {
			return fmt.Errorf("in the statement that begins on line %d: %w", statement.line, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) print(result *Result) error {
	names, rows := result.ResultTable.DataSchema.ColumnNames, result.ResultTable.Rows
	var text string
	switch {
	case s.Format == "json":
		text = formatJSON(names, rows)
	case s.Format == "csv" && progress.IsTerminal(s.Out):
		text = harmless(formatCSV(names, rows))
	case s.Format == "csv":
		text = formatCSV(names, rows) // a file gets the data as it is
	case result.outcome == ownStatement && len(names) == 1 && len(rows) == 1:
		text = harmless(cellText(rows[0][0])) + "\n"
	default:
		text = formatTable(names, rows)
	}
	if s.printed && s.Format != "json" {
		text = "\n" + text
	}
	s.printed = true
	if _, err := io.WriteString(s.Out, text); err != nil {
		return err
	}
	if result.outcome != ownStatement {
		fmt.Fprintln(s.Status, harmless(result.summary()))
	}
	return nil
}
