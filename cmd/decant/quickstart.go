package main

import (
	"log/slog"
	"os"

	"decant/quickstart"
)

type quickstartCommand struct{ quickstart.Config }

func (c *quickstartCommand) Run() error {
	c.Credentials, c.Out = os.Getenv("DECANT_PINOT_AUTH"), os.Stdout
	c.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return quickstart.Run(untilSignal(), c.Config)
}

func (*quickstartCommand) examples() string {
	return `  decant quickstart
  decant quickstart --exit --rows 300000
  decant quickstart --pinot-only
  decant quickstart --pinot-home ~/apache-pinot-1.5.1-bin
  decant quickstart --controller http://localhost:9000`
}
