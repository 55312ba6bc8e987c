//go:build unix

package e2e

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	demo "decant/internal/local/calls"
	"decant/internal/pinot"
)

// tutorialStep matches a block of commands, and the block of their output if one follows.
var tutorialStep = regexp.MustCompile("```sh\n([^`]*)```\n(?:\n```text\n([^`]*)```)?")

// tutorialTable holds the rows of the tutorial's first command, in one segment and under a name of its own.
func (c *cluster) tutorialTable(t *testing.T) string {
	controller, err := url.Parse(c.controller)
	must(t, err)
	name := unique("cdr")
	table := demo.NewTable(pinot.Config{Controller: controller}, name)
	must(t, table.Create(t.Context(), nil))
	t.Cleanup(func() {
		defer table.Close()
		must(t, table.Delete(context.Background()))
	})
	must(t, table.Load(t.Context(), "calls", func(yield func(demo.Record) bool) {
		for day := range 30 {
			demo.Generator{Seed: 1, Organisations: 20}.OnDay(day, 1000)(yield)
		}
	}))
	return name
}

// shows reports whether output has the lines of a page, in order. Spacing may differ, and … stands for any text.
func shows(output, page string) bool {
	var lines []string
	for line := range strings.Lines(page) {
		words := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		lines = append(lines, strings.ReplaceAll(words, "…", ".*"))
	}
	return regexp.MustCompile(strings.Join(lines, ".*")).MatchString(strings.Join(strings.Fields(output), " "))
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	program, err := sharedBinary()
	must(t, err)
	page, err := os.ReadFile("../docs/tutorial.md")
	must(t, err)
	queries, admin := unusedAddress(t), unusedAddress(t)
	renames := strings.NewReplacer("http://localhost:9000", c.controller, "localhost:8199", queries, "cdr_events", c.tutorialTable(t))
	steps := tutorialStep.FindAllStringSubmatch(renames.Replace(string(page)), -1)
	if len(steps) == 0 || len(steps) != strings.Count(string(page), "```sh") {
		t.Fatalf("only %d of the tutorial's blocks of commands were found", len(steps))
	}

	// One shell runs all the steps, as a reader's would.
	const endOfStep = "-- end of step --"
	var script strings.Builder
	for _, step := range steps {
		script.WriteString(step[1] + "echo '" + endOfStep + "'\n")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute) // since one step is a loop
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", script.String())
	shell.Dir, shell.SysProcAttr, shell.WaitDelay = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}, time.Second
	shell.Env = []string{
		"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"),
		"DECANT_LISTEN=" + queries, "DECANT_ADMIN_LISTEN=" + admin, "DECANT_URL=http://" + admin,
		"DECANT_FRESHNESS_WAIT=3s", // so that a busy machine does not turn hits into misses
	}
	output, err := shell.CombinedOutput()
	if err != nil {
		if shell.Process != nil {
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // the Decant that it may have left running
		}
		log, _ := os.ReadFile(filepath.Join(shell.Dir, "decant.log")) // it only explains the failure
		t.Fatalf("%v:\n%s\n%s", err, output, log)
	}
	for i, printed := range strings.Split(string(output), endOfStep)[:len(steps)] {
		if !shows(printed, steps[i][2]) {
			t.Errorf("%s\nprinted\n%s\nbut the tutorial shows\n%s", steps[i][1], printed, steps[i][2])
		}
	}
}

func TestTheTutorialsCheckCanFail(t *testing.T) {
	const output = "Plan:  1 to do.\nCreated view a.\n"
	for page, want := range map[string]bool{"Plan: 1 to do.\nCreated …": true, "Plan: 2 to do.": false, "Created view a.\nPlan:": false} {
		if shows(output, page) != want {
			t.Errorf("%q: want %v", page, want)
		}
	}
}
