package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

var screenshot = flag.Bool("screenshot", false, "write docs/page.png")

func newBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(filepath.Join(testenv.Tool(t, "chromium"), "bin", "chromium")),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestFromASearchToAnEventInABrowser(t *testing.T) {
	testenv.Long(t)
	page := serving(t, install(t).command("ol-agent", "demo", "--listen", "127.0.0.1:0"))
	browser := newBrowser(t)
	do := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		if err := chromedp.Do(browser, steps...); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(condition string) {
		t.Helper()
		page.Await(t, time.Minute, func() error {
			_, err := chromedp.Run(browser, chromedp.Evaluate[bool](
				"if (document.readyState !== 'complete' || !("+condition+")) throw new Error(document.body.innerText); true"))
			return err
		})
	}
	const text, nodes = "document.body.innerText", "[...document.querySelectorAll('.node title')].map(n => n.textContent).join()"
	const view = "document.querySelector('#graph').viewBox.baseVal"
	do(chromedp.EmulateViewport(1360, 760))
	console := chromedp.Console(browser)

	do(chromedp.Navigate(page.url))
	expect(text + ".includes('tasks that may move data have lineage')")
	do(chromedp.Navigate(page.url+"lineage"), chromedp.SendKeys("input[name=q]", "RAW ord"))
	expect("document.querySelectorAll('#results .dataset').length === 1")
	do(chromedp.Click("#results .dataset"))
	expect(nodes + ".includes('shop.analytics.customer_value')")

	expect("window.before = " + view + ".width")
	do(chromedp.Click(`[data-zoom="1.25"]`))
	expect(view + ".width < before")

	do(chromedp.Click(`.columns a[href*="column=amount"]`))
	expect(nodes + ".includes('lifetime_value') && !" + nodes + ".includes('order_date')")
	do(chromedp.Click(`.node[href*="task=transform.net_orders"] rect`))
	expect(text + ".includes('INSERT INTO staging.net_orders')")
	if *screenshot {
		image, err := chromedp.Run(browser, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(testenv.Root(t, "docs", "page.png"), image, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	expect("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))")
	do(chromedp.Click("#event"))
	expect(text + `.includes('"eventType": "COMPLETE"')`)

	expect("console.log('the end') || true")
	for message, err := range console {
		if err == nil && message.Text == "the end" {
			break
		}
		t.Fatalf("the browser says %+v: %v", message, err)
	}
}
