// Command decant gives Apache Pinot materialized views, as a proxy in front of it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"decant/internal/local/localpinot"
	"decant/internal/version"
	"decant/quickstart"
)

type commands struct {
	PrintVersion kong.VersionFlag `name:"version" env:"-" help:"Print Decant's version."`

	Serve      serveCommand      `cmd:"" help:"Stand in for a Pinot cluster's broker and controller."`
	Quickstart quickstartCommand `cmd:"" help:"Start a local Pinot, load demo data, and compare answers with and without a view."`
	Advise     adviseCommand     `cmd:"" help:"Propose views from a file of queries or a broker's log."`
	SQL        sqlCommand        `cmd:"" name:"sql" help:"Run queries and statements through Decant."`
	Apply      applyCommand      `cmd:"" help:"Make the views, indexes and sinks match some files of SQL."`
	Export     exportCommand     `cmd:"" help:"Print every definition as statements that decant apply or decant sql loads again."`
	Recover    recoverCommand    `cmd:"" help:"Make a lost or outdated catalog's views again from their storage tables, or purge those. It takes the flags of serve."`
	Uninstall  uninstallCommand  `cmd:"" help:"Delete the catalog and all that Decant made in Pinot. It takes the flags of serve."`
	Version    versionCommand    `cmd:"" help:"Print Decant's version."`
}

func (*commands) examples() string {
	return `  decant quickstart
  decant serve --controller http://pinot:9000
  decant sql "SHOW MATERIALIZED VIEWS"`
}

func newParser(options ...kong.Option) *kong.Kong {
	return kong.Must(&commands{}, append(options,
		kong.Name("decant"),
		kong.Description("Materialized views for Apache Pinot."),
		kong.DefaultEnvars("DECANT"),
		kong.Vars{"pinot_version": localpinot.DefaultVersion, "version": version.Line()},
		kong.Help(helpWithExamples),
	)...)
}

func helpWithExamples(options kong.HelpOptions, command *kong.Context) error {
	if err := kong.DefaultHelpPrinter(options, command); err != nil {
		return err
	}
	node := command.Selected()
	if node == nil {
		node = command.Model.Node
	}
	examples := node.Target.Addr().Interface().(interface{ examples() string }).examples()
	_, err := fmt.Fprintf(command.Stdout, "\nExamples:\n%s\n", examples)
	return err
}

// untilSignal ends at the first Ctrl-C or SIGTERM. A second ends the process at once.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

func main() {
	parser, arguments := newParser(), os.Args[1:]
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	parser.FatalIfErrorf(err)
	err = command.Run()
	if errors.Is(err, quickstart.ErrInterrupted) {
		os.Exit(130) // as a shell reports Ctrl-C
	}
	parser.FatalIfErrorf(err)
}
