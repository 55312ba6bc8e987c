package main

import (
	"fmt"

	"github.com/alecthomas/kong"

	"decant/internal/version"
)

type versionCommand struct{}

func (*versionCommand) Run(command *kong.Context) error {
	_, err := fmt.Fprintln(command.Stdout, version.Line())
	return err
}

func (*versionCommand) examples() string { return "  decant version" }
