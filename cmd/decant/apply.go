package main

import (
	"context"
	"os"

	"decant/internal/console"
)

type applyCommand struct{ console.ApplyConfig }

func (c *applyCommand) Run() error {
	c.Auth, c.In, c.Out = os.Getenv("DECANT_AUTH"), os.Stdin, os.Stdout
	return console.Apply(context.Background(), c.ApplyConfig)
}

func (*applyCommand) examples() string {
	return `  decant apply views/ --dry-run
  decant apply views/ --prune --url http://decant:9199
  decant export --url http://staging:9199 | decant apply - --url http://production:9199`
}
