package byname

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"decant/internal/pinot"
)

const (
	// listingLife is how long a new table may go unseen.
	listingLife = 100 * time.Millisecond
	// listingPatience is how long a read waits for the controller, and failureLife how
	// long the next ones then do without it.
	listingPatience = time.Second
	failureLife     = 5 * time.Second
)

// listings shares the controller's lists of tables between reads. Its zero value is ready.
type listings struct {
	flights singleflight.Group

	mu   sync.Mutex
	last map[string]*listing // by database, of which only those with views are asked for
}

type listing struct {
	byFold  map[pinot.TableName]pinot.TableName
	err     error
	expires time.Time
}

func (l *listings) recent(ctx context.Context, client *pinot.Client, database string, now func() time.Time) *listing {
	l.mu.Lock()
	last := l.last[database]
	l.mu.Unlock()
	if last != nil && now().Before(last.expires) {
		return last
	}
	shared, _, _ := l.flights.Do(database, func() (any, error) {
		// Other reads share the call, so it outlives this one's client.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listingPatience)
		defer cancel()
		next := list(ctx, client, database, now)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.last == nil {
			l.last = map[string]*listing{}
		}
		l.last[database] = next
		return next, nil
	})
	return shared.(*listing)
}

func list(ctx context.Context, client *pinot.Client, database string, now func() time.Time) *listing {
	began := now()
	names, err := client.QueryableNames(ctx, database)
	if err != nil {
		return &listing{err: fmt.Errorf("list the tables: %w", err), expires: now().Add(failureLife)}
	}
	byFold := make(map[pinot.TableName]pinot.TableName, len(names))
	for _, name := range names {
		byFold[name.Fold()] = name
	}
	return &listing{byFold: byFold, expires: began.Add(listingLife)}
}
