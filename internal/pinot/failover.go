package pinot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
)

const (
	// maxResends is how often a request that may have arrived is sent again. It is
	// small, because the request may be what brings brokers down.
	maxResends = 2
	// maxHeld is how much of a reply is held back while another broker could be asked.
	maxHeld = 1 << 20
)

// ToBroker sends a request, whose URL needs only a path and a query, to a broker
// that serves table, which may be empty. It goes on to the next broker when one
// cannot be reached or is the wrong one. A request that only reads also goes on when
// its broker drops the connection or falls silent.
func (c *Client) ToBroker(request *http.Request, table TableName) (*http.Response, error) {
	if err := c.ensureBrokers(request.Context()); err != nil {
		return nil, err
	}
	queue := c.brokers.candidates(table)
	resends := 0
	for len(queue) > 0 {
		broker := queue[0]
		queue = queue[1:]
		more := len(queue) > 0 && repeatable(request)
		pulse := c.brokers.pulse(broker)
		if c.brokers.pinned && (pulse.silent || pulse.beating.Err() != nil) {
			return nil, fmt.Errorf("broker %s: %w", broker.Host, errSilent)
		}
		if !c.brokers.pinned && (!more || resends == maxResends) {
			pulse.beating = context.Background() // there is nothing better than to wait
		}
		response, held, err := c.attempt(pulse.beating, request, broker, more)
		var dial *net.OpError
		unsent := errors.As(err, &dial) && dial.Op == "dial"
		switch {
		case err == nil && more && wrongBroker(request, response, held):
			_ = response.Body.Close()
		case err == nil:
			return response, nil
		case unsent && len(queue) > 0:
		case !unsent && resends < maxResends && request.Context().Err() == nil && onlyReads(request):
			queue = append(queue, broker)
			resends++ // it may be the only one for the table
		default:
			return nil, fmt.Errorf("broker %s: %w", broker.Host, err)
		}
	}
	return nil, errNoBroker
}

// attempt asks one broker, and gives up on a read when beating ends. With hold set it
// also gives the start of the reply's body, which it leaves whole.
func (c *Client) attempt(beating context.Context, request *http.Request, broker *url.URL, hold bool) (response *http.Response, held []byte, err error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	defer context.AfterFunc(beating, func() {
		if onlyReads(request) {
			cancel(errSilent)
		}
	})()
	out := addressed(request.WithContext(ctx), broker)
	if request.GetBody != nil {
		out.Body, _ = request.GetBody() // bodies in memory cannot fail
	} else if !repeatable(request) {
		out.Body = io.NopCloser(request.Body) // a failed dial reads nothing, but closes it
	}
	response, err = c.transport.RoundTrip(out)
	if err != nil {
		cancel(nil)
		return nil, nil, err
	}
	if hold {
		held, err = io.ReadAll(io.LimitReader(response.Body, maxHeld))
	}
	response.Body = replyBody{io.MultiReader(bytes.NewReader(held), response.Body), response.Body, cancel}
	if err != nil {
		_ = response.Body.Close()
		return nil, nil, err
	}
	return response, held, nil
}

type replyBody struct {
	io.Reader
	rest   io.Closer
	cancel context.CancelCauseFunc
}

func (b replyBody) Close() error {
	defer b.cancel(nil)
	return b.rest.Close()
}

func repeatable(request *http.Request) bool {
	return request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
}

var (
	queryRoute = regexp.MustCompile(`^/query(/sql)?$`)
	// INSERT INTO, in JSON, is the one statement by which a broker changes anything.
	insertion = regexp.MustCompile(`(?i)insert[\s\\/-]`)
	// Cursors and running queries are known only to the broker that began them.
	brokerBound = regexp.MustCompile(`^/(responseStore|query)/[^/]+`)
	noRouting   = regexp.MustCompile(`^\{[^\[]*"exceptions":\[\{("message":"[^"]*",)?"errorCode":410\b`)
)

// onlyReads reports whether a request can be sent twice, and does no harm if it is.
func onlyReads(request *http.Request) bool {
	if request.Method != http.MethodPost || request.GetBody == nil {
		return request.Method == http.MethodGet && repeatable(request) && !insertion.MatchString(request.URL.Query().Get("sql"))
	}
	body, _ := request.GetBody() // bodies in memory cannot fail
	text, _ := io.ReadAll(body)
	return queryRoute.MatchString(request.URL.Path) && !insertion.Match(text)
}

// wrongBroker reports whether another broker may do better.
func wrongBroker(request *http.Request, response *http.Response, body []byte) bool {
	if response.StatusCode == http.StatusNotFound {
		return brokerBound.MatchString(request.URL.Path)
	}
	code := response.Header.Get("X-Pinot-Error-Code")
	if code != "" {
		return code == "410" || code == "450" && bytes.Contains(body, []byte(noRoutingEntries))
	}
	// Releases before that header give such a failure to plan one of several codes.
	failed := !bytes.HasPrefix(body, []byte(`{"resultTable"`))
	return noRouting.Match(body[:min(len(body), 512)]) || failed && bytes.Contains(body, []byte(noRoutingEntries))
}

// noRoutingEntries is how the multi-stage engine says that a table is not its broker's.
const noRoutingEntries = "Unable to find routing entries for table"
