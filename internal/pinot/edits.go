package pinot

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"decant/internal/timerange"
)

// Edit says how far the servers have taken in the last edit of a table's config or schema.
// A server reads both when it loads a segment, and keeps to what it read until it loads it again.
type Edit int

// The stages of an edit, from the most settled.
const (
	// EditApplied says that there was no edit, or that every server has started since.
	EditApplied Edit = iota
	// EditReloaded says that a reload of all segments has been submitted since. It may still be running.
	EditReloaded
	// EditPending says that a segment may have been loaded before the edit.
	EditPending
)

// znodeTimes are when a znode was created and last written.
type znodeTimes struct{ Ctime, Mtime timerange.Instant }

// LastEdit finds the stage of a table's last edit. It is EditPending where the controller hides its ZooKeeper.
func (c *Client) LastEdit(ctx context.Context, cluster Cluster, table *Table) (Edit, error) {
	edits, err := c.editTimes(ctx, cluster, table)
	switch {
	case Hidden(err):
		return EditPending, nil
	case err != nil || len(edits) == 0:
		return EditApplied, err
	}
	started, err := c.firstServerStart(ctx, cluster)
	if err != nil {
		return EditPending, err
	}
	reloads, err := c.wholeReloads(ctx, table.Name)
	stage := EditApplied
	for half, edited := range edits {
		switch {
		case started > edited:
		case reloads[half] >= edited:
			stage = max(stage, EditReloaded)
		default:
			stage = EditPending
		}
	}
	return stage, err
}

// editTimes gives, for each half whose config or schema has been written since it was created, the last such time.
func (c *Client) editTimes(ctx context.Context, cluster Cluster, table *Table) (map[TableType]timerange.Instant, error) {
	stat := func(path string) (times znodeTimes, err error) {
		query := url.Values{"path": {"/" + cluster.Name + "/PROPERTYSTORE/" + path}}
		err = c.get(ctx, route{path: "/zk/stat", query: query}, &times)
		return times, err
	}
	schema, err := stat("SCHEMAS/" + table.Schema.Name)
	if err != nil {
		return nil, err
	}
	edits := map[TableType]timerange.Instant{}
	for _, half := range table.Configs {
		config, err := stat("CONFIGS/TABLE/" + string(table.Name.With(half.Type)))
		if err != nil {
			return nil, err
		}
		edited := max(config.Mtime, schema.Mtime)
		if edited > config.Ctime {
			edits[half.Type] = edited
		}
	}
	return edits, nil
}

// firstServerStart is when the server that has run longest joined the cluster. As in Pinot,
// a server is any instance that is not named as something else.
func (c *Client) firstServerStart(ctx context.Context, cluster Cluster) (timerange.Instant, error) {
	var instances map[string]znodeTimes
	err := c.get(ctx, route{path: "/zk/lsl", query: url.Values{"path": {"/" + cluster.Name + "/LIVEINSTANCES"}}}, &instances)
	first := timerange.Max
	for name, times := range instances {
		role, _, _ := strings.Cut(name, "_")
		if role != "Controller" && role != "Broker" && role != "Minion" {
			first = min(first, times.Ctime)
		}
	}
	return first, err
}

// wholeReloads gives, for each half, when all its segments were last told to reload on all servers.
func (c *Client) wholeReloads(ctx context.Context, table TableName) (map[TableType]timerange.Instant, error) {
	var jobs map[string]struct {
		TableName                                            TableName
		JobType, SubmissionTimeMs, SegmentName, InstanceName string
	}
	err := c.get(ctx, table.route("/table/", "/jobs", nil), &jobs)
	reloads := map[TableType]timerange.Instant{}
	for _, job := range jobs {
		if strings.HasPrefix(job.JobType, "RELOAD") && job.SegmentName == "" && job.InstanceName == "" {
			_, half := job.TableName.SplitType()
			submitted, _ := strconv.ParseInt(job.SubmissionTimeMs, 10, 64) // a job with no time proves nothing
			reloads[half] = max(reloads[half], timerange.Instant(submitted))
		}
	}
	return reloads, err
}
