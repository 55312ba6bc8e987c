package pinot

import (
	"context"

	"decant/internal/sql"
)

// Session asks a series of queries that must see one routing table, such as a read and the
// checks before and after it. It is not safe for concurrent use.
//
// A broker's URL may be a load balancer's. So a session has a connection of its own, which
// most balancers keep to one broker, and takes replies only from the broker that gave the first.
type Session struct {
	client *Client // with the session's own connections
	table  TableName
	home   *sessionBroker
	// away has a broker for each table that home's tenant does not serve.
	away map[TableName]*sessionBroker
}

type sessionBroker struct {
	client *Client
	first  firstBroker
}

// OpenSession picks a broker that answers for a table. The session must be closed.
func (c *Client) OpenSession(ctx context.Context, table TableName) (*Session, error) {
	own := *c
	own.transport = c.transport.Clone()
	pinned, err := own.Pinned(ctx, table)
	if err != nil {
		own.Close()
		return nil, err
	}
	return &Session{client: &own, table: table, home: &sessionBroker{client: pinned}, away: map[TableName]*sessionBroker{}}, nil
}

// LoneQuery is a session for one query, which any broker may answer. It costs nothing to open, and needs no closing.
func (c *Client) LoneQuery(table TableName) *Session {
	return &Session{client: c, table: table, home: &sessionBroker{client: c}, away: map[TableName]*sessionBroker{}}
}

// Close drops the session's connections.
func (s *Session) Close() { s.client.Close() }

// Broker is the client for the session's broker, for the routes other than queries.
func (s *Session) Broker() *Client { return s.home.client }

// onBroker asks the session's broker about a table. If that is another tenant's table, it asks
// one of that tenant's brokers, and always the same one.
func onBroker[T any](ctx context.Context, s *Session, table TableName, ask func(context.Context, *Client) (T, error)) (T, error) {
	askOf := func(broker *sessionBroker) (T, error) {
		return ask(context.WithValue(ctx, firstBrokerKey{}, &broker.first), broker.client)
	}
	answer, err := askOf(s.home)
	table, _ = table.SplitType()
	if !HasCode(err, CodeNoRoute) || table == s.table {
		return answer, err
	}
	if s.away[table] == nil {
		pinned, err := s.client.Pinned(ctx, table)
		if err != nil {
			return answer, err
		}
		s.away[table] = &sessionBroker{client: pinned}
	}
	return askOf(s.away[table])
}

// Query is Client.Query.
func (s *Session) Query(ctx context.Context, query Query) (*Result, error) {
	return onBroker(ctx, s, query.Table, func(ctx context.Context, broker *Client) (*Result, error) { return broker.Query(ctx, query) })
}

// Select is Client.Select.
func (s *Session) Select(ctx context.Context, query Query) ([][]Value, error) {
	return onBroker(ctx, s, query.Table, func(ctx context.Context, broker *Client) ([][]Value, error) { return broker.Select(ctx, query) })
}

// Count is Client.Count.
func (s *Session) Count(ctx context.Context, table TableName, where sql.Expr) (int64, error) {
	return sessionCounter{s, singleStage}.Count(ctx, table, where)
}

// CountSegments is Client.CountSegments.
func (s *Session) CountSegments(ctx context.Context, table TableName, names []string) (int64, error) {
	return sessionCounter{s, singleStage}.CountSegments(ctx, table, names)
}

// CountRecords is Client.CountRecords.
func (s *Session) CountRecords(ctx context.Context, table TableName, names []string) (int64, error) {
	return onBroker(ctx, s, table, func(ctx context.Context, broker *Client) (int64, error) {
		return broker.CountRecords(ctx, table, names)
	})
}

// CountRecords counts the rows of some segments, with those that an upsert has superseded.
func (c *Client) CountRecords(ctx context.Context, table TableName, names []string) (int64, error) {
	return c.CountRecordsWhere(ctx, table, InSegments(names))
}

// CountRecordsWhere is CountRecords for the rows that pass a filter.
func (c *Client) CountRecordsWhere(ctx context.Context, table TableName, where sql.Expr) (int64, error) {
	return c.count(ctx, table, where, Options{OptionNullHandling: "false", "skipUpsert": "true"})
}

// MultiStage is Client.MultiStage.
func (s *Session) MultiStage() Counter { return sessionCounter{s, (*Client).MultiStage} }

func singleStage(broker *Client) Counter { return broker }

type sessionCounter struct {
	session *Session
	engine  func(*Client) Counter
}

func (c sessionCounter) Count(ctx context.Context, table TableName, where sql.Expr) (int64, error) {
	return onBroker(ctx, c.session, table, func(ctx context.Context, broker *Client) (int64, error) {
		return c.engine(broker).Count(ctx, table, where)
	})
}

func (c sessionCounter) CountSegments(ctx context.Context, table TableName, names []string) (int64, error) {
	return onBroker(ctx, c.session, table, func(ctx context.Context, broker *Client) (int64, error) {
		return c.engine(broker).CountSegments(ctx, table, names)
	})
}
