package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

func TestAdvisorOnBlocksJoinsAndFilters(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	c.needs(t, 1, 2, "a usable multi-stage engine")
	orders := c.newTable(t, tableSpec{dimensions: "shop INT, buyer INT, stage STRING", metrics: "amount INT"})
	shops := c.newTable(t, tableSpec{dimensions: "id INT, town STRING"})
	buyers := c.newTable(t, tableSpec{dimensions: "id INT, land STRING"})
	var orderRows, shopRows, buyerRows []object
	for i := range int64(2000) {
		stage := "paid"
		if i%40 == 0 {
			stage = "lost"
		}
		orderRows = append(orderRows, object{"ts": day0 + i*60_000, "shop": i % 4, "buyer": i % 1500, "stage": stage, "amount": i % 13})
		if i < 4 {
			shopRows = append(shopRows, object{"ts": day0, "id": i, "town": fmt.Sprint("town", i%2)})
		}
		if i < 1500 {
			buyerRows = append(buyerRows, object{"ts": day0, "id": i, "land": fmt.Sprint("land", i%5)})
		}
	}
	orders.upload(t, "all", orderRows)
	shops.upload(t, "all", shopRows)
	buyers.upload(t, "all", buyerRows)
	names := strings.NewReplacer("$o", orders.name, "$s", shops.name, "$b", buyers.name)

	const lost = "SELECT buyer, MAX(amount) FROM $o WHERE stage = 'lost' GROUP BY buyer ORDER BY buyer LIMIT 5"
	const byBuyer = "SELECT buyer, MIN(amount) FROM $o GROUP BY buyer ORDER BY buyer LIMIT 5"
	served := slices.Concat(slices.Repeat([]string{lost}, 5), []string{
		"SELECT shop, RANK() OVER (ORDER BY SUM(amount) DESC, shop) AS place FROM $o GROUP BY shop",
		"SELECT s.town, SUM(o.amount) FROM $o o JOIN $s s ON o.shop = s.id GROUP BY s.town",
		"SELECT b.land, AVG(o.amount) FROM $o o JOIN $b b ON o.buyer = b.id WHERE b.land <> 'land1' GROUP BY b.land",
		"SELECT land, MAX(amount) FROM $b, $o WHERE id = buyer GROUP BY land",
		fmt.Sprintf("SELECT land, COUNT(*) FROM $o o JOIN $b b ON o.buyer = b.id WHERE o.ts >= %d GROUP BY land", day0),
	})
	query := func(text string) answers.Query {
		return answers.Query{SQL: names.Replace(text), Options: multiStageOption}
	}
	d := c.startDecant(t)
	for _, text := range append(served, byBuyer) {
		must(t, d.query(t, query(text)).Err())
	}
	d.awaitCounted(t, len(served)+1)

	var script string
	for _, p := range d.suggest(t) {
		script += p.statement + "\n" + p.estimate + "\n"
		if p.statement != "" {
			d.buildScript(t, []scripted{{sql: p.statement}})
		}
	}
	t.Log(script)
	wantPhrases(t, script, "WHERE stage = 'lost'", "JOIN "+buyers.name)
	if strings.Contains(script, "JOIN "+shops.name) {
		t.Error("a join is stored where a view of one table would do")
	}
	again := d.suggestAll(t)
	if len(again) != 1 || !again[0].unserved() || !strings.Contains(again[0].shapes, "MIN(amount)") {
		t.Errorf("want only the shape whose view would be as large as the table, as unserved; got %v", again)
	}
	for _, text := range served {
		_, err := d.outcome(t, query(text), rewritten)
		must(t, err)
	}
}
