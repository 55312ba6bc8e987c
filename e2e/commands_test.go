package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"decant/internal/pinot"
	"decant/internal/verify/answers"
)

// binary is the decant command, run from an empty folder that is also its home.
type binary struct{ path, home string }

func buildBinary(t *testing.T) binary {
	t.Helper()
	b := binary{path: filepath.Join(t.TempDir(), "decant.exe"), home: t.TempDir()}
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", b.path, "decant/cmd/decant").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return b
}

// run takes the arguments that begin with DECANT_ as its environment.
func (b binary) run(t *testing.T, wantStatus int, input string, arguments ...string) (stdout, stderr string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), b.path)
	command.Env = []string{"HOME=" + b.home, "TMPDIR=" + b.home, "LocalAppData=" + b.home}
	for _, argument := range arguments {
		if strings.HasPrefix(argument, "DECANT_") {
			command.Env = append(command.Env, argument)
		} else {
			command.Args = append(command.Args, argument)
		}
	}
	var out, errs strings.Builder
	command.Dir, command.Stdin, command.Stdout, command.Stderr = b.home, strings.NewReader(input), &out, &errs
	if err := command.Run(); command.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%v: got %v, want status %d\n%s%s", arguments, err, wantStatus, &out, &errs)
	}
	return out.String(), errs.String()
}

func wantPhrases(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

// TestCommands is not parallel, since the quickstart has the worked example's table name.
func TestCommands(t *testing.T) {
	c := realPinot(t)
	b := buildBinary(t)
	quickstart := []string{"quickstart", "--controller", c.controller, "--exit", "DECANT_ROWS=3000", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"}
	t.Run("quickstart", func(t *testing.T) { checkQuickstart(t, c, b, quickstart) })
	t.Run("quickstart spares a table that is not its own", func(t *testing.T) {
		theirs := c.newTable(t, tableSpec{name: "cdr_events", dimensions: "theirs STRING"})
		theirs.upload(t, "kept", []object{{"theirs": "x", "ts": day0}})
		_, stderr := b.run(t, 1, "", quickstart...)
		wantPhrases(t, stderr, "has a table cdr_events", "will not touch")
		theirs.awaitRows(t, "kept", 1)
		wantPhrases(t, string(c.call(t, http.MethodGet, "/schemas/cdr_events", nil)), "theirs")
	})
	t.Run("sql", func(t *testing.T) { checkSQLCommand(t, c, b) })
	c.awaitTableGone(t, "cdr_events")
}

// awaitTableGone waits until Pinot would take a new table of that name.
func (c *cluster) awaitTableGone(t *testing.T, name string) {
	t.Helper()
	eventually(t, func() error {
		status, view := send(t, http.MethodGet, c.controller+"/tables/"+name+"/externalview", c.header, nil)
		return unless(status == http.StatusNotFound, "table %s is still served: %s", name, view)
	})
	c.awaitForgotten(t, name)
}

func checkQuickstart(t *testing.T, c *cluster, b binary, arguments []string) {
	stdout, _ := b.run(t, 0, "", arguments...)
	unindented := strings.ReplaceAll(stdout, "\n    ", "\n")
	wantPhrases(t, unindented, workedExample, workedTile, "Streaming calls", "< <now>", "11,100", "was the same as Pinot's own")
	if c.release.AtLeast(1, 2) {
		wantPhrases(t, stdout, "org2 becomes gold too", "The view followed the update")
	} else {
		wantPhrases(t, stdout, "The view of a join is skipped")
	}
	var alone, through []string
	for line := range strings.Lines(stdout) {
		if words := strings.Fields(line); strings.HasSuffix(strings.Join(words[:max(len(words)-1, 0)], " "), " ms") {
			if words[0] == "Pinot" {
				alone = append(alone, words[2])
			} else {
				through = append(through, words[2])
			}
		}
	}
	if len(alone) != 2 || alone[0] == alone[1] || !slices.Equal(alone, through) || strings.ContainsAny(stdout, "\r\x1b") {
		t.Errorf("want plain text with two pairs of equal answers, which the late calls tell apart:\n%s", stdout)
	}

	tables, err := c.client.Tables(t.Context(), "")
	must(t, err)
	if slices.ContainsFunc(tables, func(name pinot.TableName) bool { return strings.Contains(string(name), "cdr_events") }) {
		t.Errorf("the demo left tables behind: %v", tables)
	}
	must(t, filepath.WalkDir(b.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.Errorf("the demo left %s behind", path)
		}
		return err
	}))
	c.awaitTableGone(t, "cdr_events")
}

func checkSQLCommand(t *testing.T, c *cluster, b binary) {
	events := c.newTable(t, tableSpec{dimensions: "k STRING", metrics: "n LONG"})
	var rows []object
	for i := range int64(60) {
		rows = append(rows, object{"k": []string{"=a;b", "c"}[i%2], "n": i, "ts": day0 + i})
	}
	events.upload(t, "only", rows)
	_, refusal := b.run(t, 1, "", "sql", "--url", startWithoutPinot(t).QueryURL, "DROP MATERIALIZED VIEW v")
	wantPhrases(t, refusal, "--admin-listen", "give --url that port")
	d := c.startDecant(t, takeDDLOnBroker)
	view := d.build(t, "AS SELECT DATE_TRUNC('DAY', ts) AS d, k, SUM(n) AS total FROM %s GROUP BY d, k", events.name)
	query := fmt.Sprintf("SELECT k, SUM(n) AS total FROM %s WHERE k = '=a;b' GROUP BY k", events.name)
	total := c.ask(t, answers.Query{SQL: query}).ResultTable.Rows[0][1]
	file := filepath.Join(t.TempDir(), "script.sql")
	script := fmt.Sprintf("REFRESH MATERIALIZED VIEW %s; -- it's built;\n%s;\nSET enableMaterializedViewRewrite=false;\n%[2]s\n", view, query)
	must(t, os.WriteFile(file, []byte(script), 0o600))

	for _, url := range []string{d.QueryURL, d.AdminURL} {
		stdout, stderr := b.run(t, 0, "", "sql", "--url", url, "--file", file)
		wantPhrases(t, stdout, "Refreshed materialized view", fmt.Sprint("=a;b  ", total))
		wantPhrases(t, stderr, "from the view "+view, "No view was used (rewrite_disabled)")

		if stdout, _ = b.run(t, 0, query, "sql", "DECANT_URL="+url, "DECANT_FORMAT=csv"); stdout != fmt.Sprintf("k,total\n'=a;b,%v\n", total) {
			t.Errorf("as CSV: %q", stdout)
		}
		stdout, _ = b.run(t, 0, "", "sql", "--url", url, "--format=json", query)
		wantPhrases(t, stdout, fmt.Sprintf(`{"k": "=a;b", "total": %v}`, total))

		for _, bad := range []string{"SELEC 1", "SELECT * FROM no_such_table", "DROP MATERIALIZED VIEW no_such_view"} {
			_, stderr = b.run(t, 1, "", "sql", "--url", url, bad)
			wantPhrases(t, stderr, "decant: error: ")
		}
	}
}
