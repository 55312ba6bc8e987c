package pinot

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// fakeBroker counts the requests that are not health checks.
type fakeBroker struct {
	unhealthy atomic.Bool
	requests  atomic.Int64
	serve     http.HandlerFunc
}

func clientOf(t *testing.T, fakes ...*fakeBroker) *Client {
	var urls []*url.URL
	for _, fake := range fakes {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Path != "/health" {
				fake.requests.Add(1)
				fake.serve(w, r)
			} else if fake.unhealthy.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		t.Cleanup(server.Close)
		urls = append(urls, &url.URL{Scheme: "http", Host: server.Listener.Addr().String()})
	}
	client := NewClient(Config{Controller: &url.URL{}, Brokers: urls})
	t.Cleanup(client.Close)
	return client
}

func answering(text string) *fakeBroker {
	return &fakeBroker{serve: func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }}
}

// dropping closes the connection after some of its reply.
func dropping(text string) *fakeBroker {
	return &fakeBroker{serve: func(w http.ResponseWriter, _ *http.Request) {
		if _, _ = io.WriteString(w, text); text != "" {
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	}}
}

func post(t *testing.T, client *Client, path, body string) string {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body)) // the paths are sound
	response, err := client.ToBroker(request, "")
	if err != nil {
		return "failed"
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(response.Body) // a short one fails the comparison
	return string(reply)
}

func TestOnlyReadsAreSentAgain(t *testing.T) {
	const read = `{"sql":"SELECT inserted FROM t"}`
	for name, test := range map[string]struct {
		first, second    *fakeBroker
		path, body, want string
	}{
		"no reply":       {dropping(""), answering("rows"), "/query/sql", read, "rows 1 1"},
		"half a reply":   {dropping("ro"), answering("rows"), "/query", read, "rows 1 1"},
		"a deadly query": {dropping(""), dropping(""), "/query/sql", read, "failed 2 1"},
		"an insertion":   {dropping(""), answering("rows"), "/query/sql", `{"sql":"SET a=1;\ninsert\nINTO t FROM FILE 'f'"}`, "failed 1 0"},
		"another route":  {dropping(""), answering("rows"), "/loggers", read, "failed 1 0"},
	} {
		reply := post(t, clientOf(t, test.first, test.second), test.path, test.body)
		if got := fmt.Sprint(reply, " ", test.first.requests.Load(), test.second.requests.Load()); got != test.want {
			t.Errorf("%s: the reply and the requests to each broker are %q, want %q", name, got, test.want)
		}
	}
}

func TestSilentBrokerIsLeftAndReturnedTo(t *testing.T) {
	for other, want := range map[string]string{"other": "other", `{"exceptions":[{"errorCode":410}]}`: "first"} {
		first := answering("first")
		client := clientOf(t, first, answering(other))
		client.takePulses(t.Context(), time.Minute)
		answer := first.serve
		first.serve = func(w http.ResponseWriter, r *http.Request) {
			if first.requests.Load() > 1 {
				answer(w, r)
				return
			}
			first.unhealthy.Store(true)
			client.takePulses(t.Context(), time.Minute)
			<-r.Context().Done()
		}
		for _, when := range []string{"under way", "later"} {
			if got := post(t, client, "/query/sql", "{}"); got != want {
				t.Errorf("a query %s got %s, want %s", when, got, want)
			}
		}
		first.unhealthy.Store(false)
		client.takePulses(t.Context(), time.Minute)
		if got := post(t, client, "/query/sql", "{}"); got != "first" {
			t.Errorf("got %s after the first broker came back", got)
		}
	}
}

func TestNoBrokerIsSilentUnlessAnotherAnswers(t *testing.T) {
	first, second := answering("first"), answering("second")
	client := clientOf(t, first, second)
	first.unhealthy.Store(true)
	for _, step := range []struct {
		secondUnhealthy bool
		want            string
	}{{false, "second failed"}, {true, "first second"}} {
		second.unhealthy.Store(step.secondUnhealthy)
		client.takePulses(t.Context(), time.Minute)
		each := client.EachBroker("")
		if got := post(t, each[0], "/query/sql", "{}") + " " + post(t, each[1], "/query/sql", "{}"); got != step.want {
			t.Errorf("%+v: got %s", step, got)
		}
	}
}

func TestSilentBrokerIsTriedWhenTheOtherFails(t *testing.T) {
	first := answering("first")
	client := clientOf(t, first, dropping(""))
	first.unhealthy.Store(true)
	client.takePulses(t.Context(), time.Minute)
	if got := post(t, client, "/query/sql", "{}"); got != "first" {
		t.Errorf("got %s, though the first broker has come back since its check", got)
	}
}
