package main

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryHelpEndsInExamples(t *testing.T) {
	requests := [][]string{{"--help"}}
	for _, command := range newParser().Model.Children {
		requests = append(requests, []string{command.Name, "--help"})
	}
	for _, arguments := range requests {
		var out strings.Builder
		_, _ = newParser(kong.Writers(&out, &out), kong.Exit(func(int) {})).Parse(arguments) // it goes on past the help
		_, examples, _ := strings.Cut(out.String(), "\nExamples:\n")
		if want := "decant " + strings.TrimSuffix(arguments[0], "--help"); !strings.Contains(examples, want) {
			t.Errorf("%v has no example of %q:\n%s", arguments, want, out.String())
		}
	}
}

func TestEveryFlagHasItsVariable(t *testing.T) {
	for _, command := range newParser().Model.Children {
		for _, flag := range command.Flags {
			if want := "DECANT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); !slices.Contains(flag.Envs, want) {
				t.Errorf("%s --%s is read from %v, want %s", command.Name, flag.Name, flag.Envs, want)
			}
		}
	}
}

func TestVersion(t *testing.T) {
	var out strings.Builder
	command, err := newParser(kong.Writers(&out, &out)).Parse([]string{"version"})
	if err == nil {
		err = command.Run()
	}
	if err != nil || !strings.HasPrefix(out.String(), "decant ") || !strings.Contains(out.String(), runtime.Version()) {
		t.Errorf("printed %q (%v)", out.String(), err)
	}
}
