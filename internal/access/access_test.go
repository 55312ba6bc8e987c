package access

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"decant/internal/pinot"
)

// What brokers reply to the check.
const (
	allowed  = `{"numServersQueried":1,"numServersResponded":1}`
	filtered = `{"numServersQueried":1,"numServersResponded":1,"rlsFiltersApplied":true}`
	unrouted = `{"numServersQueried":0}`
	denied   = `{"exceptions":[{"errorCode":180,"message":"AccessDenied"}]}`
	failing  = `{"exceptions":[{"errorCode":427,"message":"1 servers did not respond"}]}`
)

// fixture is a Checker with a set clock, and a broker that counts its requests.
type fixture struct {
	*Checker
	reply   atomic.Value
	asked   atomic.Int64
	elapsed time.Duration
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		f.asked.Add(1)
		_, _ = io.WriteString(w, f.reply.Load().(string))
	}))
	t.Cleanup(server.Close)
	client := pinot.NewClient(pinot.Config{Brokers: []*url.URL{{Scheme: "http", Host: server.Listener.Addr().String()}}})
	f.Checker = NewChecker(client, func() time.Time { return time.Unix(0, 0).Add(f.elapsed) })
	return f
}

// check also waits for a renewal that it starts.
func (f *fixture) check(t *testing.T, reply string, header http.Header, table pinot.TableName) error {
	defer f.background.Wait()
	f.reply.Store(reply)
	return f.Check(t.Context(), Caller(header), table)
}

func TestRightsExpire(t *testing.T) {
	type step struct {
		at     time.Duration
		reply  string
		passes bool
		asked  int64
	}
	for name, steps := range map[string][]step{
		"remembered":         {{renewAfter - 1, denied, true, 1}},
		"expired":            {{Remembered, denied, false, 2}},
		"renewed":            {{renewAfter, allowed, true, 2}, {Remembered, denied, true, 3}},
		"revoked on renewal": {{renewAfter, denied, true, 2}, {renewAfter, denied, false, 3}, {renewAfter, allowed, true, 4}},
		"a filter is added":  {{renewAfter, filtered, true, 2}, {renewAfter, filtered, false, 3}},
		"the broker fails":   {{renewAfter, failing, true, 2}, {Remembered - 1, failing, true, 2}, {Remembered, failing, false, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, s := range append([]step{{0, allowed, true, 1}}, steps...) {
				f.elapsed = s.at
				if err := f.check(t, s.reply, nil, "t"); (err == nil) != s.passes || f.asked.Load() != s.asked {
					t.Fatalf("%+v: got %v after %d requests", s, err, f.asked.Load())
				}
			}
		})
	}
}

func TestARightIsOneCallersOnOneTable(t *testing.T) {
	f := newFixture(t)
	if err := f.check(t, allowed, http.Header{"Authorization": {"a"}}, "t"); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		header http.Header
		table  pinot.TableName
		shares bool
	}{
		{http.Header{"Authorization": {"a"}, "X-Correlation-Id": {"1"}, "X-B3-Traceid": {"2"}}, "t", true},
		{http.Header{"Authorization": {"a"}}, "t_OFFLINE", false},
		{http.Header{"Authorization": {"b"}}, "t", false},
		{http.Header{"Authorization": {"a"}, "X-Tenant": {"b"}}, "t", false},
		{nil, "t", false},
	} {
		if err := f.check(t, denied, test.header, test.table); (err == nil) != test.shares {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestRowFiltersMustBeRuledOut(t *testing.T) {
	for reply, want := range map[string]error{filtered: ErrRowFilter, unrouted: ErrUnproven} {
		if err := newFixture(t).check(t, reply, nil, "t"); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", reply, err, want)
		}
	}
}

func TestScreeningCostsFewRequestsWhateverItsOutcome(t *testing.T) {
	for _, reply := range []string{allowed, filtered, unrouted, denied, failing} {
		f := newFixture(t)
		f.reply.Store(reply)
		for range 20 {
			if err := f.Screen(t.Context(), nil, "t"); (err == nil) != (reply == allowed) {
				t.Fatalf("%s: got %v", reply, err)
			}
		}
		if asked := f.asked.Load(); asked != 1 {
			t.Errorf("%s: %d requests", reply, asked)
		}
		f.reply.Store(allowed)
		f.elapsed = renewAfter
		if err := f.Screen(t.Context(), nil, "t"); err != nil {
			t.Errorf("%s, and then allowed: got %v", reply, err)
		}
		f.Close()
	}
}

func TestAnAilingTableHidesNoRightAndNoFilter(t *testing.T) {
	const ailing = `{"partialResult":true,"exceptions":[{"errorCode":305,"message":"1 segments unavailable: [old]"}],"numServersQueried":1,"rlsFiltersApplied":`
	for reply, want := range map[string]error{ailing + "false}": nil, ailing + "true}": ErrRowFilter} {
		if err := newFixture(t).check(t, reply, nil, "t"); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", reply, err, want)
		}
	}
}
