package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is a tab of headless Chromium. Its test fails if a page throws, or breaks its content policy.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// chromium is started once, for all tests.
var chromium = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(wide, tall),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	atExit.Lock()
	defer atExit.Unlock()
	atExit.stops = append(atExit.stops, closeFirstTab, stop)
	return ctx, chromedp.Do(ctx)
})

// The sizes of a desktop's window and of a phone's, in pixels.
const wide, narrow, tall = 1280, 375, 720

// newBrowser opens a window that shares no storage with another test's.
func newBrowser(t *testing.T) browser {
	t.Helper()
	shared, err := chromium()
	if err != nil {
		t.Fatalf("this test needs Chromium or Chrome on the PATH: %v", err)
	}
	ctx, closeTab := chromedp.NewContext(shared, chromedp.WithNewBrowserContext())
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(wide, tall)); err != nil {
		closeTab()
		t.Fatal(err)
	}
	messages, heard := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(heard)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("in the browser: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-heard
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// evaluate runs JavaScript, in which each %s stands for an argument as a string.
func (b browser) evaluate(script string, arguments ...any) (string, error) {
	literals := make([]any, len(arguments))
	for i, argument := range arguments {
		literals[i], _ = json.Marshal(argument) // text always encodes
	}
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string]("(async () => String(await ("+fmt.Sprintf(script, literals...)+")))()", chromedp.EvalAwaitPromise))
}

// await waits until JavaScript gives a text that holds want.
func (b browser) await(want, script string, arguments ...any) {
	b.t.Helper()
	eventually(b.t, func() error {
		got, err := b.evaluate(script, arguments...)
		return unless(err == nil && strings.Contains(got, want), "%s %q: want %q, got %.1500q (%v)", script, arguments, want, got, err)
	})
}

// see waits until the elements that a selector finds show a text.
func (b browser) see(selector, text string) {
	b.t.Helper()
	b.await(text, "[...document.querySelectorAll(%s)].map(e => e.innerText).join(' | ') || 'not in: ' + document.title", selector)
}

// press waits for the link or button that has a label and is not busy, and presses it with the keyboard.
func (b browser) press(label string) {
	b.t.Helper()
	b.await("focused", `(() => {
		const scope = document.querySelector('dialog') ?? document;
		const control = [...scope.querySelectorAll('a, button')].find(e => (e.querySelector('h2') ?? e).innerText.trim() === %s);
		control?.focus();
		return control === document.activeElement && control.ariaBusy !== 'true' ? 'focused' : scope.documentElement?.innerText ?? scope.innerText;
	})()`, label)
	b.do(chromedp.KeyEvent("\r"))
}

// fill replaces a field's text.
func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.await("true", "Object.assign(document.querySelector(%s), {value: %s}).dispatchEvent(new Event('input'))", selector, text)
}

// step runs a subtest in the same window. Each builds on the last, so a failure ends the test.
func (b browser) step(name string, test func(*testing.T, browser)) {
	if !b.t.Run(name, func(t *testing.T) { test(t, browser{t, b.ctx}) }) {
		b.t.FailNow()
	}
}

// open loads one of the UI's pages, such as "views/name".
func (b browser) open(d *decant, page string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(d.AdminURL+"/decant/#/"+page)) // a new fragment alone would load nothing
}

// lacks waits until the page does not show a text.
func (b browser) lacks(text string) {
	b.t.Helper()
	b.await("it is gone", "document.body.innerText.includes(%s) ? document.body.innerText : 'it is gone'", text)
}

// run sends SQL from the console.
func (b browser) run(sql string) {
	b.t.Helper()
	b.fill("#sql", sql)
	b.press("Run")
}

// inspect checks that a phone shows all of the page, but for the grids and pictures that scroll. If
// DECANT_SCREENSHOTS names a folder, it saves the page there: light, dark, and as on a phone.
func (b browser) inspect(name string) {
	b.t.Helper()
	b.shoot(name, "light")
	b.shoot(name+"-dark", "dark")
	b.do(chromedp.EmulateViewport(narrow, tall))
	b.await("all fits", `[...document.querySelectorAll('body *')]
		.filter(e => !e.closest('.result, .lineage') && e.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
		.map(e => e.outerHTML.slice(0, 120)).join() || 'all fits'`)
	b.shoot(name+"-phone", "light")
	b.do(chromedp.EmulateViewport(wide, tall))
}

func (b browser) shoot(name, theme string) {
	b.t.Helper()
	folder := os.Getenv("DECANT_SCREENSHOTS")
	if folder == "" {
		return
	}
	b.await(theme, "document.documentElement.style.colorScheme = %s", theme)
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(folder, name+".png"), image, 0o600))
}
