package calls

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"slices"
	"time"

	"decant/internal/pinot"
)

// Table is a table of call records in the default database.
type Table struct {
	name          pinot.TableName
	client        *pinot.Client
	authorization string
}

// NewTable names a table on a cluster. It contacts nothing yet.
func NewTable(cluster pinot.Config, name string) *Table {
	return &Table{name: pinot.TableName(name), client: pinot.NewClient(cluster), authorization: cluster.Authorization}
}

// Close drops idle connections.
func (t *Table) Close() { t.client.Close() }

// Settings are the entries of a JSON object.
type Settings = map[string]any

const (
	timeColumn        = "callstarttimemillis"
	correlationColumn = "correlationid"
	// madeUpSetting marks the tables that this package made, and so may delete.
	madeUpSetting = "decant.madeUpCalls"
)

// ErrNameTaken says that a table or a schema of that name holds somebody's own data.
var ErrNameTaken = errors.New("the name is taken")

// Create makes the table, in place of one that an earlier Create left. index is
// its tableIndexConfig, which may be nil; with streamConfigs in it, the table is
// a realtime one.
func (t *Table) Create(ctx context.Context, index Settings) error {
	return t.create(ctx, t.schema(), t.config(index, 1))
}

// CreateUpserts is Create for a stream that has one row for each correlationid:
// the one with the longest duration.
func (t *Table) CreateUpserts(ctx context.Context, index Settings, replicas int) error {
	schema := t.schema()
	schema.PrimaryKey = []string{correlationColumn}
	config := t.config(index, replicas)
	config["routing"] = Settings{"instanceSelectorType": "strictReplicaGroup"}
	config["upsertConfig"] = Settings{"mode": "FULL", "comparisonColumn": "duration"}
	return t.create(ctx, schema, config)
}

// AddStream makes a hybrid table of one that Create made. index must have streamConfigs.
func (t *Table) AddStream(ctx context.Context, index Settings) error {
	return t.send(ctx, http.MethodPost, "/tables", t.config(index, 1))
}

func (t *Table) create(ctx context.Context, schema pinot.Schema, config Settings) error {
	if err := t.Delete(ctx); err != nil {
		return err
	}
	// Pinot would overwrite a schema that has no table yet.
	switch err := t.send(ctx, http.MethodGet, "/schemas/"+string(t.name), nil); {
	case err == nil:
		return fmt.Errorf("%w: the cluster has a schema %s", ErrNameTaken, t.name)
	case !pinot.HasStatus(err, http.StatusNotFound):
		return err
	}
	if err := t.send(ctx, http.MethodPost, "/schemas", schema); err != nil {
		return err
	}
	// Pinot refuses a name while its servers are still dropping an earlier table.
	err := retry(ctx, func() (bool, error) {
		err := t.send(ctx, http.MethodPost, "/tables", config)
		return !pinot.HasStatus(err, http.StatusConflict), err
	})
	if err != nil {
		_ = t.send(context.WithoutCancel(ctx), http.MethodDelete, "/schemas/"+string(t.name), nil) // Pinot keeps one that is in use
	}
	return err
}

func (t *Table) schema() pinot.Schema {
	return pinot.Schema{
		Name: string(t.name),
		Dimensions: []pinot.Field{
			{Name: "orgid", Type: pinot.String}, {Name: "on_off_net", Type: pinot.String}, {Name: correlationColumn, Type: pinot.String},
		},
		Metrics:   []pinot.Field{{Name: "duration", Type: pinot.Int}},
		DateTimes: []pinot.Field{{Name: timeColumn, Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH", Granularity: "1:MILLISECONDS"}},
	}
}

func (t *Table) config(index Settings, replicas int) Settings {
	kind, indexes := pinot.Offline, Settings{}
	maps.Copy(indexes, index)
	if index["streamConfigs"] != nil {
		kind = pinot.Realtime
	}
	return Settings{
		"tableName": t.name, "tableType": kind, "tenants": Settings{}, "tableIndexConfig": indexes,
		"metadata": Settings{"customConfigs": Settings{madeUpSetting: "true"}},
		"segmentsConfig": Settings{
			"schemaName": t.name, "timeColumnName": timeColumn,
			"replication": fmt.Sprint(replicas), "replicasPerPartition": fmt.Sprint(replicas),
		},
	}
}

// Delete removes the table and its schema if Create made them, and fails with
// ErrNameTaken if something else did.
func (t *Table) Delete(ctx context.Context) error {
	configs, err := t.client.Configs(ctx, t.name)
	switch {
	case errors.Is(err, pinot.ErrNoTable):
		return nil
	case err != nil:
		return err
	case slices.ContainsFunc(configs, func(c pinot.TableConfig) bool { return c.Metadata.Custom[madeUpSetting] == "" }):
		return fmt.Errorf("%w: the cluster has a table %s", ErrNameTaken, t.name)
	}
	if err := t.send(ctx, http.MethodDelete, "/tables/"+string(t.name)+"?retention=0d", nil); err != nil {
		return err
	}
	return t.send(ctx, http.MethodDelete, "/schemas/"+string(t.name), nil)
}

// LoadDay uploads one day's calls as a segment that is named after the day.
func (t *Table) LoadDay(ctx context.Context, g Generator, day, rows int) error {
	return t.Load(ctx, Day(day).Format("calls_2006-01-02"), g.OnDay(day, rows))
}

// Load uploads a segment, and waits until a broker has its rows. Old controllers
// mix up uploads to one table that start in the same millisecond.
func (t *Table) Load(ctx context.Context, segment string, records iter.Seq[Record]) error {
	var body []byte
	var rows int64
	for record := range records {
		body = append(record.appendJSON(body), '\n')
		rows++
	}
	if err := t.client.Ingest(ctx, t.name, segment, bytes.NewReader(body)); err != nil {
		return err
	}
	return retry(ctx, func() (bool, error) {
		if !t.client.HasBroker() {
			if err := t.client.DiscoverBrokers(ctx); err != nil {
				return pinot.Denied(err), err
			}
		}
		got, err := t.client.Count(ctx, t.name, pinot.InSegments([]string{segment}))
		if err == nil && got != rows {
			err = fmt.Errorf("the broker has %d of the %d rows of segment %s", got, rows, segment)
		}
		return err == nil || pinot.Denied(err), err
	})
}

// retry gives the error of the attempt that was final, or of the last one.
func retry(ctx context.Context, attempt func() (final bool, err error)) error {
	patience := time.After(2 * time.Minute)
	for {
		final, err := attempt()
		if final {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-patience:
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// send reaches what the client's own types leave out, such as indexes and streams.
func (t *Table) send(ctx context.Context, method, path string, document any) error {
	var body []byte
	if document != nil {
		var err error
		body, err = json.Marshal(document)
		if err != nil {
			return err
		}
	}
	_, err := t.exchange(ctx, method, path, "application/json", bytes.NewReader(body))
	return err
}

// exchange gives the body of the controller's reply.
func (t *Table) exchange(ctx context.Context, method, path, contentType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	if t.authorization != "" {
		request.Header.Set("Authorization", t.authorization)
	}
	response, err := t.client.ToController(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s on the controller: %w", method, path, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return io.ReadAll(response.Body)
	}
	message, _ := io.ReadAll(io.LimitReader(response.Body, 600)) // the status says enough
	return nil, fmt.Errorf("%s %s on the controller: %w", method, path, &pinot.StatusError{Status: response.StatusCode, Message: string(message)})
}
