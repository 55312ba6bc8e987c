package calls

import (
	"bytes"
	"context"
	"fmt"

	"decant/internal/pinot"
)

// CreateTiers is Create for a table to join calls with: each orgid, and its tier.
func (t *Table) CreateTiers(ctx context.Context) error {
	schema := pinot.Schema{Name: string(t.name), Dimensions: []pinot.Field{{Name: "orgid", Type: pinot.String}, {Name: "tier", Type: pinot.String}}}
	config := t.config(nil, 1)
	delete(config["segmentsConfig"].(Settings), "timeColumnName")
	config["ingestionConfig"] = Settings{"batchIngestionConfig": Settings{"segmentIngestionType": "REFRESH"}}
	return t.create(ctx, schema, config)
}

// LoadTiers replaces the rows of such a table. The tier of the busiest few
// organisations is gold, and that of the others is basic. It does not wait for the brokers.
func (t *Table) LoadTiers(ctx context.Context, organisations, gold int) error {
	var rows []byte
	for organisation := 1; organisation <= organisations; organisation++ {
		tier := "basic"
		if organisation <= gold {
			tier = "gold"
		}
		rows = fmt.Appendf(rows, `{"orgid":"org%d","tier":"%s"}`+"\n", organisation, tier)
	}
	return t.client.Ingest(ctx, t.name, "all_organisations", bytes.NewReader(rows))
}
