package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"decant/internal/verify/answers"
)

const markup = `<script>document.title=1</script><img id=injected src=x>`

// seeAsText waits for markup to show, and fails if any of it became an element.
func (b browser) seeAsText(selector string) {
	b.t.Helper()
	b.see(selector, markup)
	b.await("none", "document.querySelector('body script, #injected')?.outerHTML ?? 'none'")
}

func TestWebUI(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	events := c.newTable(t, callRecords)
	events.upload(t, "first", calls(1, 1500, day0, day0+day))
	events.upload(t, "second", calls(1, 1500, day0+day, day0+2*day))
	d, b := c.startDecant(t), newBrowser(t)
	view := events.name + "_daily_by_orgid"
	d.created = append(d.created, view)
	query := fmt.Sprintf(`SELECT orgid, SUM(CASE WHEN on_off_net = '%s' THEN 0 ELSE 1 END) AS "%[1]s" FROM %s
		WHERE callstarttimemillis > %d GROUP BY orgid ORDER BY orgid`, markup, events.name, day0+hour)

	asBrowser := http.Header{"Accept": {"text/html"}}
	_, got := send(t, http.MethodGet, d.AdminURL+"/?console", asBrowser, nil)
	if _, want := send(t, http.MethodGet, c.controller+"/", asBrowser, nil); string(got) != string(want) {
		t.Errorf("want Pinot's own console, got %.300s", got)
	}
	b.do(chromedp.Navigate(d.AdminURL))
	b.see(`[href="?console"]`, "Open Pinot’s console")
	b.press("Open Decant")
	b.see(".blank", "No views yet")

	b.press("Console")
	b.fill("#sql", "SELEC 1")
	b.press("Run")
	b.see(".notice.bad", "SELEC")
	b.fill("#sql", query)
	b.press("Run")
	b.see(".badge", "Forwarded: no_view")
	b.seeAsText(".result th")
	b.see(".result", strings.TrimSuffix(fmt.Sprint("org0\t", c.ask(t, answers.Query{SQL: query}).ResultTable.Rows[0][1]), ".0"))

	b.press("Queries")
	b.see(".queries tbody", "no_view")
	b.seeAsText(".shape")
	b.press("Find views for the misses")
	b.seeAsText(".proposal")
	b.inspect("advisor")
	b.press("Create view")
	b.press("Created. Watch it build")
	b.see(".legend", "2 valid")
	b.see("h1", "Healthy")
	b.seeAsText(".code")

	// While it is paused, a bucket stays stale for long enough to be seen.
	b.press("Pause")
	b.see("h1", "Paused")
	events.upload(t, "first", calls(2, 1400, day0, day0+day))
	b.see(".legend", "1 stale")
	b.see(".bucket", "A segment was replaced or removed")
	b.do(chromedp.Focus(".bar.stale"), chromedp.KeyEvent(kb.ArrowRight))
	b.see(".bucket", "2026-02-24 to 2026-02-25")
	b.do(chromedp.KeyEvent(kb.ArrowLeft))
	b.press("Resume")
	b.see(".legend", "2 valid")
	b.see(".bucket dd", "| 1,400 |")

	b.press("Allow rewriting")
	b.see("h1", "Unused")
	d.expect(t, "rewrite_disabled", "%s", query)
	b.press("Allow rewriting")
	b.see("h1", "Healthy")
	b.await("ready", `(new MutationObserver(() => { window.told += toasts.innerText }).observe(toasts, {childList: true}), 'ready')`)
	b.press("Refresh")
	b.await("Refreshed materialized view", "window.told") // a toast soon goes

	b.press("Console")
	b.press("Run")
	b.see(".ranges", view+" + newer segments")
	b.press("Compare with the base table")
	b.see(".comparison", "The same answer as the base table")
	b.press("Views")
	b.see(".views tbody", "1 hit")

	b.press(view)
	b.press("Drop")
	b.press("Cancel")
	d.describe(t, view)
	b.press("Drop")
	b.press("Drop view")
	b.see(".blank", "No views yet")
	d.expect(t, "no_view", "%s", query)

	t.Run("a timeline of 10,000 buckets", func(t *testing.T) { checkLongTimeline(browser{t, b.ctx}) })
}

// checkLongTimeline draws made-up buckets, since building so many would take an hour.
func checkLongTimeline(b browser) {
	b.await("drawn", `(async () => {
		const [{Timeline}, {render}] = await Promise.all([import('./timeline.js'), import('./dom.js')]);
		const buckets = Array.from({length: 10000}, (_, i) => ({
			bucketStartMs: i * 3600000, bucketEndMs: (i + 1) * 3600000, state: i === 24 || i === 9000 ? 'STALE' : 'VALID',
			staleBecause: 'cause ' + i, rows: i, sourceRows: i, segmentCount: 1, crc: i,
		}));
		const holder = document.body.appendChild(document.createElement('div'));
		const timeline = new Timeline(() => render(holder, timeline.draw(buckets)));
		timeline.redraw();
		return 'drawn';
	})()`)
	b.see(".bucket", "Cause 24.")
	b.press("Next to build")
	b.see(".bucket", "Cause 9000.")
	b.await("3 stale, true", `document.querySelectorAll('.bar.stale').length + ' stale, ' + [...document.querySelectorAll('.bar')].every(e => e.offsetWidth >= 6)`)
}

func TestWebUIShowsSinks(t *testing.T) {
	t.Parallel()
	c, o := realPinot(t), newOutlets(t)
	shop, d, b := c.newShop(t, "", 1), c.startDecant(t, o.allow), newBrowser(t)
	view := d.build(t, shopDaily, shop.name)
	outage := o.kafka.Cluster().Fault(kfake.Fault{Topic: "totals", Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	d.exec(t, "%s", o.toTopic("totals", view))

	b.do(chromedp.Navigate(d.AdminURL + "/decant/"))
	b.see(".notice.bad", "Sink totals")
	b.see("td .error", "TOPIC_AUTHORIZATION_FAILED")
	b.lacks("Nothing needs attention")
	b.inspect("sinks")
	b.press("Lineage")
	b.see(".node.bad", "totals")
	b.press("Views")
	outage.Remove()
	b.see("main", "Running")
	b.see("main", o.broker)
	b.lacks("TOPIC_AUTHORIZATION_FAILED")
}

func TestWebUIShowsOnlyWhatOneMayRead(t *testing.T) {
	t.Parallel()
	c := tokyoPinot(t)
	events, d := c.newKeptTable(t, 1), c.startDecant(t)
	view := d.build(t, "AS SELECT on_off_net, COUNT(*) AS calls FROM %s GROUP BY on_off_net", events.name)
	d.expect(t, "column_missing", "%s", events.countByOrg())
	d.awaitCounted(t, 1)

	for name, header := range map[string]http.Header{"admin": loginAs("admin"), "denied": loginAs("denied"), "unknown": loginAs("unknown"), "anonymous": {}} {
		for _, path := range []string{
			"/decant/api/views", "/decant/api/views/" + view + "_OFFLINE", "/decant/api/queries", "/decant/api/advice", "/sql?sql=SUGGEST+MATERIALIZED+VIEWS",
			"/decant/api/lineage", "/sql?sql=DESCRIBE+" + view,
		} {
			if _, body := send(t, http.MethodGet, d.AdminURL+path, header, nil); strings.Contains(string(body), events.name) != (name == "admin") {
				t.Errorf("%s as %s: %s", path, name, body)
			}
		}
		_, compared := send(t, http.MethodPost, d.AdminURL+"/decant/api/comparison", header, object{"sql": "SELECT on_off_net, COUNT(*) FROM " + events.name + " GROUP BY on_off_net"})
		if strings.Contains(string(compared), `"verdict"`) != (name == "admin") {
			t.Errorf("a comparison as %s: %s", name, compared)
		}
		if _, body := send(t, http.MethodGet, d.AdminURL+"/decant/api/views", header, nil); strings.Contains(string(body), `"queries":1`) != (name == "admin") {
			t.Errorf("the totals as %s: %s", name, body)
		}
	}

	b := newBrowser(t)
	b.do(chromedp.Navigate(d.AdminURL + "/decant"))
	b.fill("[name=user]", "admin")
	b.fill("[name=secret]", "wrong")
	b.press("Sign in")
	b.see("dialog", "does not accept")
	b.inspect("sign-in")
	b.fill("[name=secret]", "secret")
	b.press("Sign in")
	b.see(".views", view)
	b.press("Console")
	b.run("SHOW MATERIALIZED VIEWS")
	b.see(".result", view)
	b.press("Sign out admin")
	b.see("dialog", "Sign in with")
	b.see(".blank", "Nothing has been run yet")

	b.fill("[name=user]", "denied")
	b.fill("[name=secret]", "secret")
	b.press("Sign in")
	b.press("Views")
	b.see(".blank", "No views yet")
	b.open(d, "views/"+view)
	b.see("#trouble", "needs the right to read")
	b.lacks(events.name)
}
