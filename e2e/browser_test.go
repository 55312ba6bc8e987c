package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// browser is a tab of headless Chromium. Its test fails if a page throws, or breaks its content policy.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	if err := chromedp.Do(ctx); err != nil {
		closeTab()
		t.Fatalf("this test needs Chromium or Chrome on the PATH: %v", err)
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
