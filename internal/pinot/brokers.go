package pinot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// brokers knows where requests can go: to the brokers that the operator named, or
// else to those that the controller last listed.
type brokers struct {
	fixed      []*url.URL
	discovered atomic.Pointer[directory]
	turn       atomic.Uint64
	pulses     atomic.Pointer[pulses]
	pinned     bool // to one broker of several
}

type directory struct {
	all     []*url.URL
	byTable map[TableName][]*url.URL
}

type brokerListing map[string][]struct {
	Host string
	Port int
}

var onlineOnly = url.Values{"state": {"ONLINE"}}

// DiscoverBrokers asks the controller which brokers serve which tables.
func (c *Client) DiscoverBrokers(ctx context.Context) error {
	if len(c.brokers.fixed) > 0 {
		return nil
	}
	all, err := c.listBrokers(ctx)
	if err != nil {
		return err
	}
	// The listing by table only saves trying a wrong broker. It is slow, and fails while
	// any table is being deleted, so the last one stands until there is another.
	last := cmp.Or(c.brokers.discovered.Load(), &directory{})
	c.brokers.discovered.Store(&directory{all: all, byTable: last.byTable})
	if len(all) == 1 {
		return nil
	}
	byTable, err := c.listBrokersByTable(ctx, last.byTable)
	c.brokers.discovered.Store(&directory{all: all, byTable: byTable})
	return err
}

func (c *Client) listBrokers(ctx context.Context) ([]*url.URL, error) {
	var tenants brokerListing
	if err := c.get(ctx, route{path: "/v2/brokers/tenants", query: onlineOnly}, &tenants); err != nil {
		return nil, err
	}
	var all []*url.URL
	for tenant := range tenants {
		all = append(all, c.brokerURLs(tenants, tenant)...)
	}
	if len(all) == 0 {
		return nil, errors.New("the controller lists no broker")
	}
	slices.SortFunc(all, func(a, b *url.URL) int { return strings.Compare(a.Host, b.Host) })
	return slices.CompactFunc(all, sameHost), nil
}

// listBrokersByTable keeps from the last listing the databases that it fails to list.
func (c *Client) listBrokersByTable(ctx context.Context, last map[TableName][]*url.URL) (map[TableName][]*url.URL, error) {
	databases := []string{DefaultDatabase} // old releases have no other, and lack the route
	unlisted := unlessNotFound(c.get(ctx, route{path: "/databases"}, &databases))
	if unlisted != nil && !Denied(unlisted) {
		return last, unlisted
	}
	byTable := map[TableName][]*url.URL{}
	var failure error
	for _, database := range databases {
		if database == DefaultDatabase {
			database = ""
		}
		var tables brokerListing
		err := c.get(ctx, route{path: "/v2/brokers/tables", query: onlineOnly, database: database}, &tables)
		for table := range tables {
			byTable[TableName(table).Fold()] = c.brokerURLs(tables, table)
		}
		if err == nil {
			continue
		}
		for table, serving := range last {
			if strings.EqualFold(table.Database(), database) {
				byTable[table] = serving
			}
		}
		if !HasStatus(err, http.StatusNotFound) {
			failure = err
		}
	}
	return byTable, failure
}

// discoveryTimeout bounds how long a request waits to learn of the first broker.
const discoveryTimeout = 10 * time.Second

// ensureBrokers asks the controller for brokers if none is known, as just after a start.
func (c *Client) ensureBrokers(ctx context.Context) error {
	if c.HasBroker() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	all, err := c.asDecant().listBrokers(ctx)
	if err != nil {
		return fmt.Errorf("%w: %v", errNoBroker, err) //nolint:errorlint // the controller's status must not pass for a broker's
	}
	c.brokers.discovered.CompareAndSwap(nil, &directory{all: all})
	return nil
}

func (c *Client) brokerURLs(listing brokerListing, key string) []*url.URL {
	var urls []*url.URL
	for _, broker := range listing[key] {
		host := net.JoinHostPort(strings.TrimPrefix(broker.Host, "Broker_"), strconv.Itoa(broker.Port))
		urls = append(urls, &url.URL{Scheme: c.controller.Scheme, Host: host})
	}
	return urls
}

func sameHost(a, b *url.URL) bool { return a.Host == b.Host }

// HasBroker reports whether any broker is known.
func (c *Client) HasBroker() bool { return len(c.brokers.inTurn("")) > 0 }

// candidates lists every broker, with the silent ones last.
func (b *brokers) candidates(table TableName) []*url.URL {
	var answering, silent []*url.URL
	for _, broker := range b.inTurn(table) {
		if !b.pulse(broker).silent {
			answering = append(answering, broker)
		} else {
			silent = append(silent, broker)
		}
	}
	return append(answering, silent...)
}

// inTurn lists every broker, those that serve table first and in turn. Without a
// table the order is steady.
func (b *brokers) inTurn(table TableName) []*url.URL {
	all := b.fixed
	serving := b.fixed
	found := b.discovered.Load()
	if found != nil {
		name, _ := table.SplitType()
		all = found.all
		serving = found.byTable[name.Fold()]
	}
	if table == "" || len(all) <= 1 {
		return all
	}
	if len(serving) == 0 { // a new table, or a logical one
		serving = all
	}
	first := int(b.turn.Add(1) % uint64(len(serving)))
	ordered := slices.Concat(serving[first:], serving[:first])
	for _, broker := range all {
		if !slices.ContainsFunc(serving, func(u *url.URL) bool { return sameHost(u, broker) }) {
			ordered = append(ordered, broker)
		}
	}
	return ordered
}

// Pinned is the same cluster with one broker, for queries that must see one
// routing table. It picks a broker that answers for table.
func (c *Client) Pinned(ctx context.Context, table TableName) (*Client, error) {
	if err := c.ensureBrokers(ctx); err != nil {
		return nil, err
	}
	err := errNoBroker
	for _, pinned := range c.EachBroker(table) {
		_, err = pinned.Query(ctx, EmptyQuery(table))
		if err == nil {
			return pinned, nil
		}
	}
	return nil, err
}

// EachBroker gives a client for each broker, those that serve table first. Its
// queries fail at once when that broker is found silent.
func (c *Client) EachBroker(table TableName) []*Client {
	var clients []*Client
	for _, broker := range c.brokers.candidates(table) {
		pinned := *c
		pinned.brokers = &brokers{fixed: []*url.URL{broker}, pinned: true}
		pinned.brokers.pulses.Store(c.brokers.pulses.Load())
		clients = append(clients, &pinned)
	}
	return clients
}

var errNoBroker = errors.New("no broker is known; check --controller, or name one with --broker")
