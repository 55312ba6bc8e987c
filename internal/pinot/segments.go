package pinot

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"decant/internal/quirk"
	"decant/internal/timerange"
)

// Segment is what the controller records about a segment that queries can see.
type Segment struct {
	Name      string
	Type      TableType
	CRC       string
	Refreshed string // when it was last uploaded again under its name, if ever
	Rows      int64
	Time      timerange.Range // of the table's time column; Always when unknown
	Consuming bool            // has no CRC, rows or time yet
	Servers   []ServerID      // that it is assigned to, in order
	Tier      string          // empty for the default one
}

// SegmentNames lists the segments of one half of a table, leaving out those that
// lineage hides. Before release 0.12, a deleted one stays listed for seconds or minutes.
func (c *Client) SegmentNames(ctx context.Context, table TableName, t TableType) ([]string, error) {
	query := ofType(t)
	query.Set("excludeReplacedSegments", "true")
	var halves []map[TableType][]string
	err := c.get(ctx, table.route("/segments/", "", query), &halves)
	if err != nil || len(halves) == 0 {
		return nil, err
	}
	return halves[0][t], nil
}

// Segments lists the SegmentNames that are not deleted, with their records, in name order.
func (c *Client) Segments(ctx context.Context, cluster Cluster, table TableName, t TableType) ([]Segment, error) {
	names, err := c.SegmentNames(ctx, table, t)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	// A deletion changes the ideal state at once.
	assigned, err := c.IdealState(ctx, table, t)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return assigned[name] == nil })
	if len(names) == 0 {
		return nil, nil
	}
	// A segment's record is written before it is listed and removed after.
	records, err := c.segmentRecords(ctx, cluster, table, t)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	segments := make([]Segment, len(names))
	for i, name := range names {
		segments[i] = readSegment(name, t, records[name])
		segments[i].Servers = slices.Sorted(maps.Keys(assigned[name]))
	}
	return segments, nil
}

// segmentRecord is what Decant reads of a segment's znode.
type segmentRecord struct {
	CRC       string `json:"segment.crc"`
	Refreshed string `json:"segment.refresh.time"`
	Rows      string `json:"segment.total.docs"`
	Tier      string `json:"segment.tier"`
	Status    string `json:"segment.realtime.status"`
	Unit      string `json:"segment.time.unit"`
	Start     string `json:"segment.start.time"`
	End       string `json:"segment.end.time"`
}

func (c *Client) segmentRecords(ctx context.Context, cluster Cluster, table TableName, t TableType) (map[string]segmentRecord, error) {
	records := map[string]segmentRecord{}
	if cluster.Release.Has(quirk.ListsSegmentRecords) {
		return records, c.get(ctx, table.route("/segments/", "/zkmetadata", ofType(t)), &records)
	}
	var znodes []struct {
		ID           string
		SimpleFields segmentRecord
	}
	path := fmt.Sprintf("/%s/PROPERTYSTORE/SEGMENTS/%s", cluster.Name, table.With(t))
	err := c.get(ctx, route{path: "/zk/getChildren", query: url.Values{"path": {path}}}, &znodes)
	for _, znode := range znodes {
		records[znode.ID] = znode.SimpleFields
	}
	return records, err
}

func readSegment(name string, t TableType, record segmentRecord) Segment {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // missing reads as unknown
		return n
	}
	segment := Segment{
		Name: name, Type: t, CRC: record.CRC, Refreshed: record.Refreshed,
		Rows: number(record.Rows), Time: timerange.Always, Tier: record.Tier,
		Consuming: record.Status == "IN_PROGRESS" || record.Status == "COMMITTING",
	}
	unit, known := ParseUnit(record.Unit)
	start := number(record.Start)
	end := number(record.End)
	if known && start > 0 && end > 0 {
		segment.Time = timerange.Range{Start: unit.Instant(start), End: unit.Instant(end) + 1}
	}
	return segment
}

// DeleteSegment removes an OFFLINE segment, if it exists, past the controller's trash.
func (c *Client) DeleteSegment(ctx context.Context, table TableName, segment string) error {
	return c.remove(ctx, table.With(Offline).route("/segments/", "/"+url.PathEscape(segment), url.Values{"retention": {"0d"}}))
}

// TimeBoundary asks a broker for the last value of a hybrid table's time column
// that its OFFLINE half serves. It is empty while REALTIME serves everything.
func (c *Client) TimeBoundary(ctx context.Context, table TableName) (string, error) {
	request, err := c.newRequest(ctx, http.MethodGet, table.route("/debug/timeBoundary/", "", nil), "", nil)
	if err != nil {
		return "", err
	}
	response, err := c.ToBroker(request, table)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	var boundary struct{ TimeValue string }
	if err := unlessNotFound(readReply(response, &boundary)); err != nil {
		return "", fmt.Errorf("read the time boundary of %s: %w", table, err)
	}
	return boundary.TimeValue, nil
}
