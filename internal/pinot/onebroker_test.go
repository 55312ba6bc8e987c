package pinot

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
)

// balancer passes its n-th request to the broker that pick names.
func balancer(pick func(n int64) BrokerID) *fakeBroker {
	front := &fakeBroker{}
	front.serve = func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"brokerId":%q}`, pick(front.requests.Load()))
	}
	return front
}

func TestAQueryIsSentAgainUntilItReachesTheFirstBroker(t *testing.T) {
	brokers := []BrokerID{"Broker_a_8099", "Broker_b_8099", "Broker_c_8099"}
	client := clientOf(t, balancer(func(n int64) BrokerID { return brokers[n%3] }))
	ctx := OnOneBroker(t.Context())
	for range 3 {
		result, err := client.Query(ctx, Query{})
		if err != nil || result.BrokerID != "Broker_b_8099" {
			t.Fatalf("got %+v, %v; want the reply of the broker that answered first", result, err)
		}
	}
}

func TestAReplyOfAnotherBrokerIsRefused(t *testing.T) {
	client := clientOf(t, balancer(func(n int64) BrokerID { return BrokerID(fmt.Sprint("Broker_", min(n, 2))) }))
	ctx := OnOneBroker(t.Context())
	if _, err := client.Query(ctx, Query{}); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Count(ctx, "t", nil); !errors.Is(err, ErrOtherBroker) {
		t.Errorf("got %v, want %v", err, ErrOtherBroker)
	}
	if _, err := client.Count(t.Context(), "t", nil); err != nil {
		t.Errorf("a query that any broker may answer: %v", err)
	}
}
