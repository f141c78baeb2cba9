package browser

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
)

const lookInterval = 50 * time.Millisecond

var patience time.Duration

// chromium is the one browser, in which each test opens a tab.
var chromium context.Context

func TestMain(m *testing.M) {
	flag.DurationVar(&patience, "patience", time.Minute, "how long to wait for a page to show something")
	flag.Parse()
	stop, err := startChromium()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot start Chromium:", err)
		os.Exit(1)
	}
	code := m.Run()
	stop()
	removeBinary()
	os.Exit(code)
}

func findChromium() (string, error) {
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("none is on PATH; install it, or set CHROMIUM to its path")
}

func startChromium() (stop func(), err error) {
	path, err := findChromium()
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(2*patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	chromium, _ = chromedp.NewContext(allocator)
	return func() {
		_ = chromedp.Cancel(chromium) // the allocator kills what is left
		stopAllocator()
	}, chromedp.Do(chromium)
}

// tab acts as a user does, with mouse and keys.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string

	mu         sync.Mutex
	complaints []string
}

// newTab fails its test if a script throws, or the page breaks its security policy.
func newTab(t *testing.T, base string) *tab {
	ctx, cancel := chromedp.NewContext(chromium)
	b := &tab{t: t, ctx: ctx, base: base}
	b.do(chromedp.EmulateViewport(1280, 800))
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			// A refused request is logged too, and is the page's to show.
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				b.mu.Lock()
				b.complaints = append(b.complaints, message.String())
				b.mu.Unlock()
			}
		}
	})
	t.Cleanup(func() {
		cancel()
		listening.Wait()
		require.Empty(t, b.complaints)
	})
	return b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, script)
	return value
}

// open loads the page anew, at an address such as "#/topics".
func (b *tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.base+"/"+address))
}

// visible is a script for the elements of a selector that can be seen.
func visible(selector string) string {
	quoted, _ := json.Marshal(selector) // a string has a JSON form
	return fmt.Sprintf("[...document.querySelectorAll(%s)].filter((e) => e.checkVisibility({visibilityProperty: true}))", quoted)
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, visible(selector)+".map((e) => e.textContent)")
}

func (b *tab) await(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(lookInterval) {
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s; the page says:\n%.3000s", what, evaluate[string](b, "document.body.innerText"))
		}
	}
}

// see waits until the elements of a selector have some text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q in %s", text, selector), func() bool {
		found := b.texts(selector)
		return len(found) > 0 && strings.Contains(strings.Join(found, "\n"), text)
	})
}

// awaitLoad waits for a new document with some text. A script fails while one replaces another.
func (b *tab) awaitLoad(text string) {
	b.t.Helper()
	b.await(text, func() bool {
		found, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.readyState === 'complete' ? document.body.innerText : ''"))
		return err == nil && strings.Contains(found, text)
	})
}

// seeExactly waits until a selector has these texts, and no others.
func (b *tab) seeExactly(selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q as %s", texts, selector), func() bool { return fmt.Sprintf("%q", b.texts(selector)) == fmt.Sprintf("%q", texts) })
}

// click presses the first enabled element of a selector that has some text.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.find(selector, text)))
}

// doubleClick lets something happen between the two clicks, as a quick broker does.
func (b *tab) doubleClick(selector, text string, between func()) {
	b.t.Helper()
	x, y := b.find(selector, text)
	b.do(chromedp.MouseClickXY(x, y))
	between()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// choose picks an option of the list with that name.
func (b *tab) choose(name, value string) {
	b.t.Helper()
	b.see("[name="+name+"]", "")
	b.await("the option "+value, func() bool {
		return evaluate[bool](b, fmt.Sprintf(`%s.every((e) => {
			e.value = %q;
			for (const type of ['input', 'change']) e.dispatchEvent(new Event(type, {bubbles: true}));
			return e.value === %[2]q;
		})`, visible("[name="+name+"]"), value))
	})
}

// confirm makes the change of the open dialog, and waits to be told of it.
func (b *tab) confirm(outcome string) {
	b.t.Helper()
	b.click("#confirm", "")
	b.see("#notices", outcome)
	evaluate[bool](b, `(document.querySelector('#notices').replaceChildren(), true)`) // They would cover what a test clicks.
}

func (b *tab) valueOf(name string) string {
	b.t.Helper()
	b.see("[name="+name+"]", "")
	return evaluate[string](b, visible("[name="+name+"]")+"[0].value")
}

func (b *tab) address() string { return evaluate[string](b, "location.hash") }

func (b *tab) back() { evaluate[bool](b, "(history.back(), true)") }

func (b *tab) setZone(zone string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	require.NoError(b.t, err)
}

// find returns the middle of the first enabled element of a selector that has some text.
func (b *tab) find(selector, text string) (x, y float64) {
	b.t.Helper()
	var middle []float64
	b.await(fmt.Sprintf("%q in %s to click", text, selector), func() bool {
		middle = evaluate[[]float64](b, fmt.Sprintf(`%s.filter((e) => !e.disabled && e.textContent.includes(%q)).slice(0, 1).flatMap((e) => {
			e.scrollIntoView({block: 'center'});
			const box = e.getBoundingClientRect();
			return [box.x + box.width / 2, box.y + box.height / 2];
		})`, visible(selector), text))
		return len(middle) == 2
	})
	return middle[0], middle[1]
}

// enter replaces the text of the field with that name.
func (b *tab) enter(name, text string) {
	b.t.Helper()
	field := "[name=" + name + "]"
	b.see(field, "")
	evaluate[bool](b, visible(field)+".every((e) => (e.focus(), e.select(), true))")
	b.press("\b" + text)
}

// press sends each key's text with its going down, as a keyboard does. chromedp
// sends the text apart, and so types it even when the page has taken the key.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, *event)
			require.NoError(b.t, err)
		}
	}
}
