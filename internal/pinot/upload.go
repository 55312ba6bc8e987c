package pinot

import (
	"context"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
)

// Ingest has the controller build one OFFLINE segment from JSON objects. Success
// does not mean that a server has loaded it, nor failure that it will not appear.
func (c *Client) Ingest(ctx context.Context, table TableName, segment string, rows io.Reader) error {
	config, err := json.Marshal(map[string]string{
		"inputFormat":                               "json",
		"segmentNameGenerator.type":                 "fixed",
		"segmentNameGenerator.configs.segment.name": segment,
	})
	if err != nil {
		return err
	}
	to := route{path: "/ingestFromFile", database: table.Database(), query: url.Values{
		"tableNameWithType": {string(table.With(Offline))},
		"batchConfigMapStr": {string(config)},
	}}
	return c.postFile(ctx, to, "rows.json", rows)
}

// Upload is Ingest for a segment that has been built and packed.
func (c *Client) Upload(ctx context.Context, table TableName, segment string, archive io.Reader) error {
	to := route{path: "/v2/segments", database: table.Database(), query: url.Values{"tableName": {string(table)}, "tableType": {string(Offline)}}}
	return c.postFile(ctx, to, segment+".tar.gz", archive)
}

func (c *Client) postFile(ctx context.Context, to route, name string, content io.Reader) error {
	var head strings.Builder
	form := multipart.NewWriter(&head)
	if _, err := form.CreateFormFile("file", name); err != nil {
		return err
	}
	body := io.MultiReader(strings.NewReader(head.String()), content, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
	return c.call(ctx, http.MethodPost, to, form.FormDataContentType(), body, nil)
}
