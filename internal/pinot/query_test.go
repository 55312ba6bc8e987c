package pinot

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"
)

func TestQueriesThatRunAloneTakeTurns(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	broker := &fakeBroker{}
	broker.serve = func(w http.ResponseWriter, _ *http.Request) {
		if broker.requests.Load() == 1 {
			close(arrived)
			<-release
		}
		_, _ = io.WriteString(w, "{}")
	}
	client, alone, first := clientOf(t, broker), Query{Alone: true}, make(chan error)
	go func() {
		_, err := client.Query(t.Context(), alone)
		first <- err
	}()
	<-arrived

	if _, err := client.Query(t.Context(), Query{}); err != nil {
		t.Errorf("an ordinary query: %v", err)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := client.As(Identity{}).Query(impatient, alone); !errors.Is(err, context.DeadlineExceeded) || broker.requests.Load() != 2 {
		t.Errorf("a second query gave %v after %d requests, want it kept back", err, broker.requests.Load())
	}
	close(release)
	if err := <-first; err != nil {
		t.Fatal(err)
	}
	if _, err := client.Query(t.Context(), alone); err != nil {
		t.Errorf("after the first has ended: %v", err)
	}
}

func TestAReplyThatIsTooLargeIsNoCancellation(t *testing.T) {
	const (
		tooLarge  = `{"errorCode":503,"message":"Serialized query response size 720321 exceeds threshold 300000 for requestId 7 from broker Broker_a_8099"}`
		cancelled = `{"errorCode":503,"message":"Cancelled on: Server_a_8098"}`
	)
	for exceptions, wantLost := range map[string]bool{tooLarge: true, cancelled + "," + tooLarge: true, cancelled: false} {
		_, err := clientOf(t, answering(`{"exceptions":[`+exceptions+`]}`)).Query(t.Context(), Query{})
		if errors.Is(err, ErrGroupsLost) != wantLost || HasCode(err, CodeCancelled) == wantLost {
			t.Errorf("%s: got %v", exceptions, err)
		}
	}
}
