package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"decant/internal/version"
)

func TestVersionFlag(t *testing.T) {
	var out strings.Builder
	_, _ = newParser(kong.Writers(&out, &out), kong.Exit(func(int) {})).Parse([]string{"--version"}) // it goes on past the exit
	if want := version.Line() + "\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}

// Deployments often set such a variable to choose what to install.
func TestDecantVersionInTheEnvironmentIsNoFlag(t *testing.T) {
	t.Setenv("DECANT_VERSION", "1.2.0")
	if _, err := newParser().Parse([]string{"version"}); err != nil {
		t.Error(err)
	}
}
