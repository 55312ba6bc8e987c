package console

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

	"decant/internal/pinot"
)

func gzipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text) // to memory
	_ = writer.Close()
	return out.String()
}

func TestAdviseReadsEachFormOfFile(t *testing.T) {
	const log = "10:00:00 INFO requestId=1,table=t,timeMs=3,query=SELECT a\nFROM t\n10:00:01 INFO requestId=2,table=u,timeMs=4,query=SELECT ';' FROM u\n"
	for name, text := range map[string]string{
		"semicolons":             "\ufeff-- first\r\nSELECT a\r\nFROM t;\r\nSELECT ';' FROM u;",
		"no semicolons":          "SELECT a\nFROM t\nSELECT ';' FROM u",
		"a log":                  log,
		"gzipped":                gzipped(log),
		"carriage returns":       strings.ReplaceAll(log, "\n", "\r"),
		"colours":                "\x1b[32m" + strings.ReplaceAll(log, "\n", "\x1b[m\n\x1b[32m"),
		"a log that is not text": log + "10:00:02 WARN \xff\x00\n",
	} {
		queries, err := AdviseConfig{In: strings.NewReader(text)}.queriesIn("-")
		var got []string
		for _, query := range queries {
			got = append(got, strings.Join(strings.Fields(query.SQL), " "))
		}
		if !slices.Equal(got, []string{"SELECT a FROM t", "SELECT ';' FROM u"}) {
			t.Errorf("%s: got %q (%v)", name, got, err)
		}
	}
}

func TestAdviseNamesWhatIsWrongWithAFile(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "found no query",
		"name,age\nAnn,3":               "found no query",
		"SELECT 1;\nSELECT 'a FROM t":   "line 2: the quote",
		"SELECT 'caf\xe9' FROM t":       "line 1 is not UTF-8",
		gzipped("SELECT a FROM t")[:20]: "unexpected EOF",
	} {
		config := AdviseConfig{Files: []string{"-"}, In: strings.NewReader(text), Status: io.Discard}
		if err := Advise(t.Context(), config, pinot.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
