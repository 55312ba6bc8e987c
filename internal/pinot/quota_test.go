package pinot

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// brokerBucket is a broker's limiter. It stores a second's tokens, and lends one more.
type brokerBucket struct {
	perSecond, tokens float64
	at                time.Time
}

func (b *brokerBucket) admits(now time.Time) bool {
	b.tokens, b.at = min(b.tokens+now.Sub(b.at).Seconds()*b.perSecond, b.perSecond), now
	if b.tokens < -1e-9 {
		return false
	}
	b.tokens--
	return true
}

// Each query would like a leg and a proof, while a build would like every token.
func TestPlansAndBuildsLeaveCallersTheirTokens(t *testing.T) {
	for _, test := range []struct{ quota, perSecond int }{{5, 4}, {5, 1}, {2, 1}, {100, 80}} {
		now, q := time.Unix(1e9, 0), &quota{}
		q.set(float64(test.quota))
		broker := &brokerBucket{perSecond: float64(test.quota)}
		refused, planned, background := 0, 0, 0
		send := func(queries int) {
			for range queries {
				if !broker.admits(now) {
					refused++
				}
			}
		}
		const seconds, stepsPerSecond = 60, 400
		for step := range seconds * stepsPerSecond {
			now = now.Add(time.Second / stepsPerSecond)
			if q.takeForBackground(now) == 0 {
				background++
				send(1)
			}
			switch {
			case step%(stepsPerSecond/test.perSecond) != 0:
			case q.takeForPlan(now, 2):
				planned++
				send(2)
			default:
				q.takeForCaller(now)
				send(1)
			}
		}
		mostBackground := seconds*max(test.quota/5, 1) + test.quota
		if refused > 0 || planned+background < seconds/2 || background > mostBackground {
			t.Errorf("%+v: %d were refused, %d planned and %d sent in the background", test, refused, planned, background)
		}
	}
}

func TestTheSmallerQuotaOfAHybridTableCounts(t *testing.T) {
	all := &quotas{}
	all.learn("t", map[TableType]json.RawMessage{
		Offline:  json.RawMessage(`{"quota":{"maxQueriesPerSecond":"100.0"}}`),
		Realtime: json.RawMessage(`{"quota":{"storage":null,"maxQueriesPerSecond":"5.0"}}`),
	})
	now := time.Unix(1e9, 0)
	if q := all.of("T_OFFLINE"); q.takeForPlan(now, 4) || !q.takeForPlan(now, 3) {
		t.Error("want three tokens to spare of five")
	}
	all.learn("t", map[TableType]json.RawMessage{Offline: json.RawMessage(`{"quota":{"maxQueriesPerSecond":null}}`)})
	if !all.of("t").takeForPlan(now, 1000) {
		t.Error("a quota that was removed still applies")
	}
}

const refusal = `{"exceptions":[{"message":"Request 7: SELECT 1 exceeds query quota for table: t","errorCode":429}],"numServersQueried":0}`

// refusingOnce refuses the request of that number.
func refusingOnce(request int64) *fakeBroker {
	broker := &fakeBroker{}
	broker.serve = func(w http.ResponseWriter, _ *http.Request) {
		if broker.requests.Load() == request {
			_, _ = io.WriteString(w, refusal)
		} else {
			_, _ = io.WriteString(w, `{"resultTable":{"rows":[]}}`)
		}
	}
	return broker
}

func forward(t *testing.T, client *Client) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "/query/sql", strings.NewReader("{}")) // the path is sound
	response, err := client.ForwardQuery(request, "t", func(r *http.Request) (*http.Response, error) { return client.ToBroker(r, "t") })
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(response.Body) // a short one fails the comparison
	return string(reply)
}

func TestACallerIsRefusedOnlyIfDecantSpentNothing(t *testing.T) {
	if got := forward(t, clientOf(t, refusingOnce(1))); got != refusal {
		t.Errorf("with no query of Decant's own: got %s, want the refusal", got)
	}

	client := clientOf(t, refusingOnce(2))
	if _, err := client.Query(t.Context(), Query{Table: "t"}); err != nil {
		t.Fatal(err)
	}
	if got := forward(t, client); got != `{"resultTable":{"rows":[]}}` {
		t.Errorf("after a query of Decant's own: got %s, want the answer to a second try", got)
	}
	if _, err := client.ReserveQuota(t.Context(), "t", 1); !errors.Is(err, ErrOverQuota) {
		t.Errorf("a plan after a refusal: got %v, want %v", err, ErrOverQuota)
	}
}

func TestARefusedQueryIsSentAgainUnlessItIsAPlans(t *testing.T) {
	if _, err := clientOf(t, refusingOnce(1)).Query(t.Context(), Query{Table: "t"}); err != nil {
		t.Errorf("in the background: %v", err)
	}
	if _, err := clientOf(t, refusingOnce(1)).Query(ForPlan(t.Context()), Query{Table: "t"}); !errors.Is(err, ErrOverQuota) {
		t.Errorf("for a plan: got %v, want %v", err, ErrOverQuota)
	}
}

func TestOnlyAnAwaitedQueryIsSentWhileCallersFillTheQuota(t *testing.T) {
	broker := answering("{}")
	client := clientOf(t, broker)
	client.quotas.of("t").set(0.001)
	forward(t, client)
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := client.Query(impatient, Query{Table: "t"}); !errors.Is(err, ErrOverQuota) || broker.requests.Load() != 1 {
		t.Errorf("in the background: got %v after %d requests, want it kept back", err, broker.requests.Load())
	}
	if _, err := client.Query(t.Context(), Query{Table: "t", Awaited: true}); err != nil {
		t.Errorf("awaited: %v", err)
	}
}

func TestOnlyAnUnknownColumnShowsThatNamesAreCaseSensitive(t *testing.T) {
	table := &Table{Name: "t", Schema: Schema{Dimensions: []Field{{Name: "k"}}}}
	for reply, conclusive := range map[string]bool{
		`{"exceptions":[{"errorCode":710,"message":"Unknown columnName 'K' found in the query"}]}`: true,
		`{"exceptions":[{"errorCode":427,"message":"1 servers not responded"}]}`:                   false,
		refusal: false,
	} {
		err := clientOf(t, answering(reply)).probeCase(ForPlan(t.Context()), table, &Settings{})
		if (err == nil) != conclusive {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}
