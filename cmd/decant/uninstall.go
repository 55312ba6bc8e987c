package main

import (
	"context"
	"log/slog"
	"os"

	"decant/internal/app"
	"decant/internal/console/progress"
	"decant/internal/ddl/uninstall"
)

// uninstallCommand takes the flags of serve, so that the same command line names the same catalog.
type uninstallCommand struct {
	uninstall.Options
	serverFlags
}

func (c *uninstallCommand) Run() error {
	c.LogLevel = max(c.LogLevel, slog.LevelWarn) // it says itself what it does
	c.Out = os.Stdout
	if progress.IsTerminal(os.Stdin) {
		c.Keyboard = os.Stdin
	}
	// Ctrl-C ends the process at once, also at the prompt. Whatever is left goes at the next run.
	return app.Uninstall(context.Background(), c.config(), c.Options)
}

func (*uninstallCommand) examples() string {
	return `  decant uninstall --controller http://pinot:9000 --data-dir /var/lib/decant
  decant uninstall --controller http://pinot:9000 --zk zk1:2181 --confirm uninstall`
}
