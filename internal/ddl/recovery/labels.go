package recovery

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"decant/catalog"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/sink"
	"decant/refresh"
)

// Labeler keeps the label of each storage table equal to what the catalog says of its view.
type Labeler struct {
	Client    *pinot.Client
	Catalog   *catalog.Catalog
	Refresher *refresh.Refresher
	Now       func() time.Time
	Log       *slog.Logger
}

// labeling is how one table's label stands.
type labeling struct {
	view     *catalog.View
	settings map[string]string // that the table is to have
	next     time.Time         // when to look at the table again
}

const (
	// recheckTime finds the labels that were lost with a table that had to be made again.
	recheckTime = 10 * time.Minute
	retryTime   = 5 * time.Second
)

// Run writes labels until ctx ends. A catalog that may be behind writes none, since
// those in Pinot are then the newer.
func (l *Labeler) Run(ctx context.Context) {
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	var tables []*labeling
	var plain []*catalog.Entry
	var id catalog.ID
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if !l.Refresher.Storage.Auditor.ProvenCurrent() {
			continue
		}
		snapshot := l.Catalog.Snapshot()
		same := slices.EqualFunc(tables, snapshot.Views, func(table *labeling, view *catalog.Entry) bool { return table.view == view.View })
		if !same || !slices.Equal(plain, snapshot.Plain) || id != l.Catalog.ID() {
			tables = l.plan(snapshot, tables)
			plain = snapshot.Plain
			id = l.Catalog.ID()
		}
		for _, table := range tables {
			if !l.Now().Before(table.next) {
				table.next = l.Now().Add(l.reconcile(ctx, table))
			}
		}
	}
}

// plan works out every view's label. Those that have changed are due at once.
func (l *Labeler) plan(snapshot *catalog.Snapshot, before []*labeling) []*labeling {
	earlier := map[catalog.ID]*labeling{}
	for _, table := range before {
		earlier[table.view.ID] = table
	}
	var tables []*labeling
	related := plainRelatives(snapshot)
	for _, view := range snapshot.Views {
		label := l.Catalog.Label(view.View)
		statements := define.Statements(view.View)
		label.Create = statements[0]
		label.Altered = define.Altered(view.View)
		label.Related = append(label.Related, statements[1:]...)
		for _, output := range view.Sinks {
			label.Related = append(label.Related, sink.Statement(output, view.Name))
		}
		for _, plain := range related[view.ID] {
			label.Related = append(label.Related, define.Statement(plain.View))
		}
		table := &labeling{view: view.View, settings: label.Settings()}
		was := earlier[view.ID]
		if was != nil && maps.Equal(was.settings, table.settings) {
			table.next = was.next
		}
		tables = append(tables, table)
	}
	return tables
}

// plainRelatives gives each view the plain views that it reads, those that read it, and
// the plain views that those read.
func plainRelatives(snapshot *catalog.Snapshot) map[catalog.ID][]*catalog.Entry {
	relatives := map[catalog.ID][]*catalog.Entry{}
	for _, reader := range slices.Concat(snapshot.Views, snapshot.Plain) {
		family := append(snapshot.Upstream(reader.View), reader)
		carriers := []*catalog.Entry{reader}
		if reader.Plain {
			carriers = family
		}
		for _, carrier := range carriers {
			for _, member := range family {
				if member.Plain && !carrier.Plain && !slices.Contains(relatives[carrier.ID], member) {
					relatives[carrier.ID] = append(relatives[carrier.ID], member)
				}
			}
		}
	}
	return relatives
}

// reconcile writes a table's label unless it has it, and says when to look again.
func (l *Labeler) reconcile(ctx context.Context, table *labeling) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	storage := table.view.Storage
	configs, err := l.Client.Configs(ctx, storage.Table)
	if err == nil {
		stored := catalog.ReadLabel(configs[0].Metadata.Custom)
		if maps.Equal(stored.Settings(), table.settings) {
			return recheckTime
		}
		if stored.TakenFrom(l.Catalog.ID()) {
			_, err = l.Refresher.Storage.Auditor.Audit(ctx) // which finds the catalog behind
		} else {
			storage.Config.Metadata.Custom = table.settings
			err = l.Client.SetCustom(ctx, storage.Config)
		}
	}
	if err != nil {
		l.Log.Debug("cannot label the view's table", "view", table.view.Name, "error", err)
	}
	return retryTime // also after a write, which a change of indexes may have overtaken
}
