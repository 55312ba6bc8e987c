package quickstart

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func TestMistakesAreReportedBeforePinotStarts(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for want, edit := range map[string]func(*Config){
		"with --listen":       func(c *Config) { c.Listen = busy.Addr().String() },
		"with --admin-listen": func(c *Config) { c.AdminListen = busy.Addr().String() },
		"--rows must be":      func(c *Config) { c.Rows = 10 },
		"--controller must":   func(c *Config) { c.Controller = "http://ann:secret@" + busy.Addr().String() },
	} {
		config := Config{Rows: fewestRows, PinotHome: t.TempDir(), Listen: "127.0.0.1:0", AdminListen: "127.0.0.1:0", Out: io.Discard}
		edit(&config)
		if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheckWantsEqualAnswersFromTheView(t *testing.T) {
	reply := func(status int, result string, value json.Number) *answers.Reply {
		r := &answers.Reply{Status: status, Header: http.Header{"X-Decant-Result": {result}}}
		r.ResultTable.DataSchema.ColumnNames, r.ResultTable.DataSchema.ColumnDataTypes = []string{"n"}, []string{"LONG"}
		r.ResultTable.Rows = [][]any{{value}}
		return r
	}
	const fromView = "SPLIT_REWRITE; view=v"
	if err := (pair{reply(200, "", "7"), reply(200, fromView, "7")}).check(true); err != nil {
		t.Error(err)
	}
	for want, p := range map[string]pair{
		"differs":         {reply(200, "", "7"), reply(200, fromView, "8")},
		"no_view":         {reply(200, "", "7"), reply(200, "no_view", "7")},
		"failed on Pinot": {reply(500, "", "7"), reply(500, fromView, "7")},
	} {
		if err := p.check(true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStreamIsSkippedOnAnotherHost(t *testing.T) {
	var out strings.Builder
	d := &demo{Config: Config{Out: &out}}
	d.cluster.Controller = &url.URL{Host: "pinot.invalid:9000"}
	if err := d.showStream(t.Context()); err != nil || !strings.Contains(out.String(), "skipped") {
		t.Errorf("got %q (%v)", out.String(), err)
	}
}

func TestThousands(t *testing.T) {
	for n, want := range map[int]string{0: "0", 999: "999", 1000: "1,000", 250_000: "250,000", 12_345_678: "12,345,678"} {
		if got := thousands(n); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDaysSpanTheTile(t *testing.T) {
	for rows, want := range map[int]int{fewestRows: 3, 12_345: 12, mostRows: 30} {
		days := (&demo{Config: Config{Rows: rows}}).days()
		if len(slices.Compact(days)) != want || days[0] != 0 || days[want-1] != 29 {
			t.Errorf("%d rows are on the days %v", rows, days)
		}
	}
}
