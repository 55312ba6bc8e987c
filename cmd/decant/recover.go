package main

import (
	"log/slog"
	"os"

	"decant/internal/app"
	"decant/internal/ddl/recovery"
)

// recoverCommand takes the flags of serve, so that the same command line names the same catalog.
type recoverCommand struct {
	recovery.Options
	serverFlags
}

func (c *recoverCommand) Run() error {
	c.LogLevel = max(c.LogLevel, slog.LevelWarn) // it says itself what it does
	return app.Recover(untilSignal(), c.config(), c.Options, os.Stdout)
}

func (*recoverCommand) examples() string {
	return `  decant recover --controller http://pinot:9000 --data-dir /var/lib/decant
  decant recover --controller http://pinot:9000 --zk zk1:2181 --from 3f9c0a71b2de
  decant recover --controller http://pinot:9000 --data-dir /var/lib/decant --purge --from 3f9c0a71b2de`
}
