package cut

import (
	"strings"
	"testing"

	"decant/internal/pinot"
	"decant/internal/sql"
)

func schemas(name sql.TableName) *pinot.Table {
	columns := map[string]string{"sales": "shop amount", "shops": "id town"}[name.Name.Text]
	if columns == "" {
		return nil
	}
	table := &pinot.Table{Name: pinot.TableName(name.Name.Text)}
	for column := range strings.FieldsSeq(columns) {
		table.Schema.Dimensions = append(table.Schema.Dimensions, pinot.Field{Name: column, Type: pinot.Int})
	}
	return table
}

// The golden plans of package rewrite have many more forms.
func TestBlocksOfOneTableAreTakenOut(t *testing.T) {
	for _, test := range []struct{ query, block, rest string }{
		{
			"WITH s AS (SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop) SELECT RANK() OVER (ORDER BY total) FROM s",
			"SELECT shop, SUM(amount) AS total FROM sales GROUP BY shop",
			"SELECT RANK() OVER (ORDER BY total) FROM (SELECT * FROM taken) AS s",
		},
		{
			"SELECT town, MAX(amount) AS most FROM sales JOIN shops ON shop = id WHERE amount > 0 GROUP BY town",
			"SELECT sales.shop AS decant_0, MAX(sales.amount) AS decant_1 FROM sales WHERE sales.amount > 0 GROUP BY sales.shop",
			"SELECT town AS town, MAX(sales.decant_1) AS most FROM taken AS sales CROSS JOIN shops WHERE sales.decant_0 = id GROUP BY town",
		},
		{"SELECT town, amount FROM sales JOIN shops ON shop = id", "", "SELECT town, amount FROM sales JOIN shops ON shop = id"},
	} {
		script, err := sql.Parse(test.query)
		if err != nil {
			t.Fatal(err)
		}
		before := script.Query().String()
		var block string
		cutter := &Cutter{Schemas: schemas, Refused: func(int, error) {}, Take: func(offered Block) (sql.TableName, bool) {
			ofSales := offered.Query.From.Table.Name.Text == "sales"
			if ofSales {
				block = offered.Query.String()
			}
			return sql.TableName{Name: sql.Name("taken")}, ofSales
		}}
		rest, err := cutter.Cut(script.Query())
		if err != nil {
			t.Fatal(err)
		}
		if block != test.block || rest.Query.String() != test.rest {
			t.Errorf("%s\nblock %s\nrest  %v", test.query, block, rest.Query)
		}
		if script.Query().String() != before {
			t.Errorf("%s was changed in place", test.query)
		}
	}
}
