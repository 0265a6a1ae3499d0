//go:build browser

package test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

var installTools = sync.OnceValue(func() error {
	if _, err := os.Stat(testkit.Root("node_modules", ".package-lock.json")); err == nil {
		return nil
	}
	cmd := exec.Command("npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts")
	cmd.Dir = testkit.Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("npm ci: %w\n%s", err, out)
	}
	return nil
})

// nodeModule returns the path of a file from the root package.json's packages.
func nodeModule(t testing.TB, path ...string) string {
	t.Helper()
	if err := installTools(); err != nil {
		t.Fatal(err)
	}
	return testkit.Root(append([]string{"node_modules"}, path...)...)
}

// A chromium is one person's browser, with cookies and storage of its own.
type chromium struct {
	t   testing.TB
	ctx context.Context
}

func startChromium(t testing.TB) chromium {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	// It adds --no-sandbox by itself for root.
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))...)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(func() { cancel(); stop() })
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return chromium{t, ctx}
}

// A browserTab fails its test if its page logs an error that was not expected.
type browserTab struct {
	t     testing.TB
	ctx   context.Context
	close func()

	mu       sync.Mutex
	expected []string
	logged   []string
}

// A screen is a device's size and its system's theme.
type screen struct {
	name          string
	width, height int64
	scheme        string
}

var (
	lightScreen = screen{"light", 1360, 860, "light"}
	darkScreen  = screen{"dark", 1360, 860, "dark"}
	phoneScreen = screen{"phone", 390, 844, "light"}
)

func (c chromium) open(url string) *browserTab {
	c.t.Helper()
	ctx, cancel := chromedp.NewContext(c.ctx)
	tab := &browserTab{t: c.t, ctx: ctx}
	messages := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Type == "error" || m.Type == "warning") {
				tab.mu.Lock()
				tab.logged = append(tab.logged, m.Text+" "+m.URL)
				tab.mu.Unlock()
			}
		}
	})
	tab.close = sync.OnceFunc(func() {
		cancel()
		reader.Wait()
		for _, text := range tab.logged {
			if !slices.ContainsFunc(tab.expected, func(part string) bool { return strings.Contains(text, part) }) {
				c.t.Errorf("the console has: %s", text)
			}
		}
	})
	c.t.Cleanup(tab.close)
	tab.use(lightScreen)
	tab.visit(url)
	return tab
}

// mayLog lets the page log messages that contain any of parts.
func (b *browserTab) mayLog(parts ...string) { b.expected = append(b.expected, parts...) }

func inTab[T any](b *browserTab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *browserTab) visit(url string) {
	b.t.Helper()
	inTab(b, chromedp.Navigate(url))
}

// back presses the browser's Back button. A script's history.back() may take its page away before the
// script has answered, and chromedp.NavigateBack waits for a load that a cached page does not make.
func (b *browserTab) back() {
	b.t.Helper()
	history := inTab(b, chromedp.NavigationEntries())
	testkit.Must(chromedp.Call(b.ctx, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID}))
}

func (b *browserTab) use(s screen) {
	b.t.Helper()
	var options []chromedp.EmulateViewportOption
	if s == phoneScreen {
		options = append(options, chromedp.EmulateMobile, chromedp.EmulateTouch)
	}
	inTab(b, chromedp.EmulateViewport(s.width, s.height, options...))
	testkit.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		// Without a GPU, each spinner would keep a core busy.
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}}}))
}

// shorthand is in scope of every script that a test runs.
const shorthand = `const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)],
	texts = (s) => $$(s).map((e) => e.textContent), frame = () => new Promise(requestAnimationFrame);`

func script[T any](expression string) chromedp.Action[T] {
	return chromedp.Evaluate[T]("(async () => {"+shorthand+"return ("+expression+");})()", chromedp.EvalAwaitPromise)
}

func jsText(text string) string { return string(testkit.Must(json.Marshal(text))) }

// poll waits until an expression's text is accepted. A page that is loading may fail to answer.
func (b *browserTab) poll(expression, want string, accept func(string) bool) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	for got, last := "", ""; ; time.Sleep(25 * time.Millisecond) {
		var err error
		if got, err = chromedp.Run(ctx, script[string]("String(await ("+expression+"))")); err == nil && accept(got) {
			return
		} else if ctx.Err() != nil {
			b.t.Fatalf("%s is %q, want %q; the page says:\n%.1000q", expression, last, want, inTab(b, script[string]("document.body.innerText")))
		} else if last = got; err != nil {
			last = err.Error()
		}
	}
}

// is waits until an expression, as text, equals want.
func (b *browserTab) is(expression, want string) {
	b.t.Helper()
	b.poll(expression, want, func(got string) bool { return got == want })
}

func (b *browserTab) holds(expression string) {
	b.t.Helper()
	b.is("Boolean("+expression+")", "true")
}

// shows waits until an element that matches a selector contains text.
func (b *browserTab) shows(selector, text string) {
	b.t.Helper()
	b.poll("texts("+jsText(selector)+").join('\\n')", text, func(got string) bool { return strings.Contains(got, text) })
}

// aimAt finds the centre of a usable element that nothing covers. It waits for a
// frame first, which may yet disable it for the last click. Until a click has
// reached it, window.aim is set and any other click is swallowed.
const aimAt = `(async (selector) => {
	const reaches = (target) => $(window.aim)?.matches(':not([aria-disabled], :disabled)') && $(window.aim).contains(target);
	addEventListener('click', window.guard ??= (event) => {
		if (!window.aim || reaches(event.target)) window.aim = '';
		else event.preventDefault(), event.stopImmediatePropagation();
	}, true);
	$(window.aim = selector).scrollIntoView({block: 'nearest'}), await frame(), await frame();
	const r = $(selector).getBoundingClientRect(), centre = [r.x + r.width / 2, r.y + r.height / 2];
	return reaches(document.elementFromPoint(...centre)) && centre;
})`

// click clicks an element with the mouse, and again if the page moved under that.
func (b *browserTab) click(selector string) {
	b.t.Helper()
	testkit.Eventually(b.t, "a click reaches "+selector, func() (reached bool) {
		var x, y float64
		b.poll(aimAt+"("+jsText(selector)+")", "a point", func(got string) bool {
			_, err := fmt.Sscanf(got, "%g,%g", &x, &y)
			return err == nil
		})
		inTab(b, chromedp.MouseClickXY(x, y))
		b.poll("!window.aim", "an answer", func(got string) bool { reached = got == "true"; return true })
		return reached
	})
}

func (b *browserTab) press(keys string) {
	b.t.Helper()
	inTab(b, chromedp.KeyEvent(keys))
}

// search types "/" and then text. KeyEvent would enter the "/" although the page prevents that.
func (b *browserTab) search(text string) {
	b.t.Helper()
	testkit.Must(chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}))
	b.press(text)
}

// choose picks an option of a select.
func (b *browserTab) choose(selector, value string) {
	b.t.Helper()
	b.is(fmt.Sprintf("((e) => (e.value = %s, e.dispatchEvent(new Event('change', {bubbles: true})), e.value))($(%s))", jsText(value), jsText(selector)), value)
	inTab(b, script[chromedp.Void]("await frame()"))
}
