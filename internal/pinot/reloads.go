package pinot

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"decant/internal/quirk"
	"decant/internal/timerange"
)

// ReloadJob is a request to reload a table's segments.
type ReloadJob struct {
	ID        string
	Submitted timerange.Instant
}

// jobRecord is the controller's record of a job of any kind.
type jobRecord struct{ JobType, SubmissionTimeMs string }

func (r jobRecord) submitted() timerange.Instant {
	millis, _ := strconv.ParseInt(r.SubmissionTimeMs, 10, 64) // every job has one
	return timerange.Instant(millis)
}

// ReloadJobs lists the reloads that the controller remembers for a table, oldest first.
func (c *Client) ReloadJobs(ctx context.Context, table TableName) ([]ReloadJob, error) {
	var records map[string]jobRecord
	if err := c.get(ctx, table.route("/table/", "/jobs", nil), &records); err != nil {
		return nil, err
	}
	var jobs []ReloadJob
	for _, id := range slices.Sorted(maps.Keys(records)) {
		if strings.HasPrefix(records[id].JobType, "RELOAD") {
			jobs = append(jobs, ReloadJob{ID: id, Submitted: records[id].submitted()})
		}
	}
	slices.SortStableFunc(jobs, func(a, b ReloadJob) int { return cmp.Compare(a.Submitted, b.Submitted) })
	return jobs, nil
}

// jobsRemembered is how many reloads the controller keeps, for all tables together.
const jobsRemembered = 100

// ReloadsForgottenBefore gives a time before which ReloadJobs may lack reloads. It is zero
// while the controller remembers them all, and where it hides its ZooKeeper.
func (c *Client) ReloadsForgottenBefore(ctx context.Context, cluster Cluster) (timerange.Instant, error) {
	path := "/" + cluster.Name + "/PROPERTYSTORE/CONTROLLER_JOBS"
	if cluster.Release.Has(quirk.KeepsJobsByType) {
		path += "/RELOAD_SEGMENT"
	}
	var znode struct{ MapFields map[string]jobRecord }
	err := c.get(ctx, route{path: "/zk/get", query: url.Values{"path": {path}}}, &znode)
	if Hidden(err) {
		return 0, nil
	}
	if err != nil || len(znode.MapFields) < jobsRemembered {
		return 0, err
	}
	oldest := timerange.Max
	for _, job := range znode.MapFields {
		oldest = min(oldest, job.submitted())
	}
	return oldest, nil
}

// ReloadFinished reports whether every server has done its share of a job.
func (c *Client) ReloadFinished(ctx context.Context, job ReloadJob) (bool, error) {
	var status struct{ SuccessCount, TotalSegmentCount, TotalServerCallsFailed int }
	err := c.get(ctx, route{path: "/segments/segmentReloadStatus/" + url.PathEscape(job.ID)}, &status)
	return status.SuccessCount >= status.TotalSegmentCount && status.TotalServerCallsFailed == 0, err
}
