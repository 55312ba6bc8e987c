package web

import (
	"encoding/json"
	"net/http"
	"testing"
)

func TestDecantIsNamedByTheHostThatTheClientUsed(t *testing.T) {
	for _, test := range []struct{ advertised, asked, want string }{
		{"", "proxy:9100", "Broker_proxy_8100"},
		{"", "proxy", "Broker_proxy_8100"},
		{"public", "proxy:9100", "Broker_public_8100"},
	} {
		address := Address{Host: test.advertised, Port: 8100}
		if got := address.seenBy(&http.Request{Host: test.asked}).instance(); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestOnlyListsOfBrokersAreReplaced(t *testing.T) {
	for listing, want := range map[string]string{
		`{"t":[]}`: `{"t":[]}`,
		`{"t":[{"instanceName":"Broker_a_1","port":1},{"instanceName":"Broker_b_2","port":2}]}`:         `{"t":[{"host":"d","instanceName":"Broker_d_9","port":9}]}`,
		`{"brokers":[{"instances":["Broker_a_1","Broker_b_2"]}],"server":[{"instances":["Server_a"]}]}`: `{"brokers":[{"instances":["Broker_d_9"]}],"server":[{"instances":["Server_a"]}]}`,
	} {
		var document any
		if err := json.Unmarshal([]byte(listing), &document); err != nil {
			t.Fatal(err)
		}
		got, err := json.Marshal(replaceBrokers(document, Address{Host: "d", Port: 9}))
		if err != nil || string(got) != want {
			t.Errorf("%s: got %s (%v), want %s", listing, got, err, want)
		}
	}
}
