package main

import (
	"context"
	"os"

	"decant/internal/console"
)

type exportCommand struct{ console.Connection }

func (c *exportCommand) Run() error {
	c.Auth = os.Getenv("DECANT_AUTH")
	return console.Export(context.Background(), c.Connection, os.Stdout)
}

func (*exportCommand) examples() string {
	return `  decant export > views.sql
  decant export --url http://staging:9199 | decant apply - --url http://production:9199`
}
