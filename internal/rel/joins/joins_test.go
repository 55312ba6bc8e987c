package joins

import (
	"strings"
	"testing"

	"decant/internal/pinot"
	"decant/internal/sql"
)

func schemas(name sql.TableName) *pinot.Table {
	columns := map[string]string{"sales": "shop buyer amount", "shops": "id town", "buyers": "id land"}[name.Name.Text]
	table := &pinot.Table{Name: pinot.TableName(name.Name.Text)}
	for column := range strings.FieldsSeq(columns) {
		table.Schema.Dimensions = append(table.Schema.Dimensions, pinot.Field{Name: column, Type: pinot.Int})
	}
	return table
}

func flatten(t *testing.T, from string) (*Join, error) {
	t.Helper()
	script, err := sql.Parse("SELECT SUM(amount) FROM " + from)
	if err != nil {
		t.Fatal(err)
	}
	return Flatten(script.Query(), schemas)
}

func mustFlatten(t *testing.T, from string) *Join {
	t.Helper()
	join, err := flatten(t, from)
	if err != nil {
		t.Fatal(err)
	}
	return join
}

const bothDimensions = "sales JOIN buyers ON sales.buyer = buyers.id JOIN shops ON sales.shop = shops.id"

func TestEverySpellingOfAJoinHasOneCanonicalForm(t *testing.T) {
	for _, from := range []string{
		bothDimensions,
		"shops s, buyers b, sales WHERE b.id = buyer AND town = 1 AND shop = s.id",
		"shops JOIN sales x ON shops.id = x.shop CROSS JOIN buyers WHERE buyers.id = buyer",
	} {
		canonical, err := mustFlatten(t, from).Canonical("sales")
		if err != nil {
			t.Fatal(err)
		}
		got := (&sql.Select{Items: []sql.SelectItem{{Expr: &sql.Star{}}}, From: canonical}).String()
		if got != "SELECT * FROM "+bothDimensions {
			t.Errorf("%s: got %s", from, got)
		}
	}
}

func TestAJoinThatCannotBeReadSurelyIsRefused(t *testing.T) {
	for _, from := range []string{
		"sales, shops, buyers WHERE id = shop",
		"sales JOIN shops a ON shop = a.id JOIN shops b ON buyer = b.id",
		"sales FULL JOIN shops ON shop = id",
		"sales NATURAL JOIN shops",
	} {
		if _, err := flatten(t, from); err == nil {
			t.Errorf("%s is accepted", from)
		}
	}
}

func TestAViewMatchesItsOwnJoinAndThoseThatLoseNothing(t *testing.T) {
	view := mustFlatten(t, bothDimensions)
	for _, test := range []struct {
		from              string
		lossless, matches bool
	}{
		{"buyers b, shops s, sales WHERE s.id = shop AND b.id = buyer", false, true},
		{"buyers b, shops s, sales WHERE s.id = buyer AND b.id = shop", true, false},
		{"sales JOIN shops ON shop = id", true, true},
		{"sales JOIN shops ON shop = id", false, false},
		{"sales LEFT JOIN shops ON shop = id", true, false},
	} {
		_, err := view.Match(mustFlatten(t, test.from), func(Link) bool { return test.lossless })
		if (err == nil) != test.matches {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
