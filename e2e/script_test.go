package e2e

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"decant/internal/verify/answers"
)

// scripted is one statement of a file under testdata. Blank lines part the
// statements. Each begins with a comment that names it, and then has notes of the
// form "-- key: value":
//
//	expect       "view=<name>", or the reason why it is forwarded
//	multi-stage  what to expect of that engine instead
//	before 1.2   what to expect of older releases instead; "skip" leaves out a view
//	options      query options to add
//	ties         the position of the sorted column, if rows can tie on it
//	cut          present if a limit leaves Pinot free to choose the rows
//	sketch       the positions of the columns whose sketches depend on merge order
//
// A block of comments alone is a remark.
type scripted struct {
	name, sql string
	notes     map[string]string
}

var scriptNote = regexp.MustCompile(`^-- (expect|multi-stage|before 1\.2|options|ties|cut|sketch): (.+)$`)

// readScript reads a file, and applies pairs of an old and a new text to it.
func readScript(t testing.TB, path string, renames ...string) []scripted {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	var script []scripted
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		title, _, _ := strings.Cut(block, "\n")
		s := scripted{name: strings.TrimPrefix(title, "-- "), notes: map[string]string{}}
		lines := strings.Split(strings.NewReplacer(renames...).Replace(block), "\n")[1:]
		start := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "--") })
		if start < 0 {
			continue
		}
		for _, line := range lines[:start] {
			note := scriptNote.FindStringSubmatch(line)
			if note == nil {
				t.Fatalf("%s: %q is not a note", path, line)
			}
			s.notes[note[1]] = note[2]
		}
		s.sql = strings.Join(lines[start:], "\n")
		script = append(script, s)
	}
	return script
}

// buildScript creates a script's views, and waits until they are built.
func (d *decant) buildScript(t testing.TB, script []scripted) (views []string) {
	t.Helper()
	for _, s := range script {
		if s.notes["before 1.2"] != "skip" || d.release.AtLeast(1, 2) {
			d.exec(t, "%s", s.sql)
			views = append(views, createdView.FindStringSubmatch(s.sql)[1])
		}
	}
	var building sync.WaitGroup
	for _, view := range views {
		building.Go(func() {
			if err := d.query(t, answers.Query{SQL: "REFRESH MATERIALIZED VIEW " + view}).Err(); err != nil {
				t.Errorf("view %s: %v", view, err)
			}
		})
	}
	if building.Wait(); t.Failed() {
		t.FailNow()
	}
	return views
}

// expected is the outcome that the notes give for an engine and a release.
func (s scripted) expected(multiStage, old bool) string {
	switch {
	case multiStage:
		return cmp.Or(s.notes["multi-stage"], s.notes["expect"])
	case old:
		return cmp.Or(s.notes["before 1.2"], s.notes["expect"])
	}
	return s.notes["expect"]
}

var finalLimit = regexp.MustCompile(`( LIMIT \d+(, \d+)?)?;?$`)

// check asks Decant and Pinot, and fails unless the answers agree and Decant's has
// the outcome given.
func (s scripted) check(t testing.TB, outcome string, askDecant, askPinot func(sql string) *answers.Reply) {
	t.Helper()
	got, want := askDecant(s.sql), askPinot(s.sql)
	if result := got.Result(); result != outcome && !strings.HasSuffix(result, "_REWRITE; "+outcome) {
		t.Errorf("%s\ngot %s, want %s; the broker's error: %.200s\n%.900s", s.sql, result, outcome, fmt.Sprint(want.Err()),
			fmt.Sprint(askDecant("EXPLAIN REWRITE "+s.sql).ResultTable.Rows))
	}
	if got.Rewritten() && len(want.ResultTable.Rows) == 0 {
		t.Errorf("%s\nthe broker has no rows to compare with: %v", s.sql, want.Err())
	}
	tolerance := s.tolerance(t)
	if rows := got.ResultTable.Rows; s.notes["cut"] != "" && len(rows) == len(want.ResultTable.Rows) {
		all := askPinot(finalLimit.ReplaceAllString(s.sql, "") + " LIMIT 100000")
		if err := tolerance.Contains(all.ResultTable.Rows, rows); err != nil {
			t.Errorf("%s\n%v", s.sql, err)
		}
		want.ResultTable.Rows = rows
	}
	if err := answers.Diff(got, want, tolerance); err != nil {
		t.Errorf("%s\n%s: %v", s.sql, got.Result(), err)
		return
	}
	for _, sorted := range s.positions(t, "ties") {
		if !slices.EqualFunc(got.ResultTable.Rows, want.ResultTable.Rows, func(a, b []any) bool { return a[sorted] == b[sorted] }) {
			t.Errorf("%s\nthe rows are not in the broker's order", s.sql)
		}
	}
}

func (s scripted) tolerance(t testing.TB) answers.Tolerance {
	tolerance := answers.Tolerance{
		AnyOrder: s.notes["ties"] != "" || !strings.Contains(strings.ToUpper(s.sql), "ORDER BY"), Relative: map[int]float64{},
	}
	for _, column := range s.positions(t, "sketch") {
		tolerance.Relative[column] = 0.02
	}
	return tolerance
}

// positions reads a note's column positions, which count from 1, as indexes.
func (s scripted) positions(t testing.TB, note string) (indexes []int) {
	for _, word := range strings.Fields(s.notes[note]) {
		position, err := strconv.Atoi(word)
		must(t, err)
		indexes = append(indexes, position-1)
	}
	return indexes
}
