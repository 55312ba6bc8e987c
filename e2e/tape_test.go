package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"decant/catalog/kv"
)

// tape is what a real Pinot answered, by the text of each request. It runs no SQL:
// a request is either on it, letter for letter, or an error.
//
// In its file a request is a line that starts with "> ", and the next line is the
// reply's status and body.
type tape struct {
	mu      sync.Mutex
	replies map[string]string
}

func loadTape(t testing.TB, path string) *tape {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	tp := &tape{replies: map[string]string{}}
	for exchange := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		request, reply, _ := strings.Cut(strings.TrimPrefix(exchange, "> "), "\n")
		tp.replies[request] = reply
	}
	return tp
}

func (tp *tape) save(t testing.TB, path string) {
	t.Helper()
	var exchanges []string
	for _, request := range slices.Sorted(maps.Keys(tp.replies)) {
		exchanges = append(exchanges, fmt.Sprintf("> %s\n%s\n", request, tp.replies[request]))
	}
	must(t, os.WriteFile(path, []byte(strings.Join(exchanges, "\n")), 0o600))
}

// housekeeping matches the listings with which Decant sweeps its storage and looks for
// a cheap way to confirm a table. They come at no fixed moment and show the rest of the
// cluster, so they are refused.
var housekeeping = regexp.MustCompile(`^GET /(appconfigs|zk/ls|databases|tables|segments/decant_mv_\w+)(\?|$)`)

// serve stands in for a broker or a controller. With an upstream it records the
// requests that are new; without one they fail the test.
func (tp *tape) serve(t testing.TB, upstream string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		request := describeRequest(r, body)
		if err != nil || housekeeping.MatchString(request) {
			http.Error(w, "not on the tape", http.StatusServiceUnavailable)
			return
		}
		reply, err := tp.reply(request, upstream, r, body)
		if err != nil {
			t.Error(err)
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		code, content, _ := strings.Cut(reply, " ")
		status, _ := strconv.Atoi(code)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (tp *tape) reply(request, upstream string, r *http.Request, body []byte) (string, error) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	if reply, ok := tp.replies[request]; ok {
		return reply, nil
	}
	if upstream == "" {
		return "", fmt.Errorf("this request was not recorded:\n%s\n%s", request, howToRecord)
	}
	forward, err := http.NewRequest(r.Method, upstream+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	forward.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(forward)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	tp.replies[request] = fmt.Sprint(response.StatusCode, " ", condense(r.URL.Path, content))
	return tp.replies[request], err
}

// describeRequest puts a request on one line.
func describeRequest(r *http.Request, body []byte) string {
	target, _ := url.PathUnescape(r.URL.RequestURI())
	var query struct{ SQL, QueryOptions string }
	if json.Unmarshal(body, &query) == nil {
		body = fmt.Appendf(nil, "[%s] %s", query.QueryOptions, query.SQL)
	}
	return strings.TrimSpace(r.Method + " " + target + " " + strings.ReplaceAll(string(body), "\n", `\n`))
}

var (
	// incidental matches the fields of a query's reply that tell of one run.
	incidental = regexp.MustCompile(`Ms$|Ns$|Bytes$|Id$|^(stageStats|traceInfo|pools|maxRowsInOperator)$`)
	// local matches the host and port in an instance's name, and where a segment is kept.
	local = regexp.MustCompile(`(Server|Broker|Controller|Minion)_[\w.-]+_\d+|(https?|file):[^"\\]+`)
)

// condense puts a reply on one line, less what belongs to the run or the machine. A
// query's reply also loses the counters and flags that are zero.
func condense(path string, content []byte) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(content, &fields) == nil {
		maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
			if path == "/version" {
				return !slices.Contains([]string{"pinot-controller", "pinot-distribution", "pinot-core"}, name)
			}
			return strings.HasPrefix(path, "/query") && (incidental.MatchString(name) || string(value) == "0" || string(value) == "false")
		})
		content, _ = json.Marshal(fields) // it was parsed from JSON
	}
	return local.ReplaceAllString(strings.ReplaceAll(string(content), "\n", " "), "${1}${2}_elided")
}

func openCatalogFile(t testing.TB, dataDir string) kv.Store {
	t.Helper()
	store, err := kv.OpenBolt(filepath.Join(dataDir, "catalog.db"))
	must(t, err)
	return store
}

// dumpCatalog gives a stopped Decant's records, a key and its value on each line.
func dumpCatalog(t testing.TB, dataDir string) []byte {
	t.Helper()
	store := openCatalogFile(t, dataDir)
	defer func() { must(t, store.Close()) }()
	var dump []byte
	for dirs := []string{"", "views", "heads"}; len(dirs) > 0; dirs = dirs[1:] {
		entries, err := store.List(t.Context(), dirs[0])
		must(t, err)
		for _, entry := range entries {
			dump = fmt.Appendf(dump, "%s\t%s\n", entry.Key, entry.Value)
			if id, ok := strings.CutPrefix(entry.Key, "views/"); ok {
				dirs = append(dirs, "buckets/"+id)
			}
		}
	}
	return dump
}

// restoreCatalog makes a data folder from a dump.
func restoreCatalog(t testing.TB, dump []byte) (dataDir string) {
	t.Helper()
	var writes []kv.Write
	for line := range strings.Lines(string(dump)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		writes = append(writes, kv.Write{Key: key, Value: []byte(value)})
	}
	dataDir = t.TempDir()
	store := openCatalogFile(t, dataDir)
	_, err := store.Commit(t.Context(), writes...)
	must(t, err)
	must(t, store.Close())
	return dataDir
}
