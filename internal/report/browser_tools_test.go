//go:build tools && unix

package report

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

const (
	pwned  = `"pwned" in document.documentElement.dataset`
	status = `document.getElementById("status").textContent`
)

var policy = regexp.MustCompile(`<meta http-equiv="Content-Security-Policy".*>`)

func TestHostileTextInABrowser(t *testing.T) {
	b, out := newBrowser(t), write(t, Options{Run: hostileRun(t)})
	b.call("Emulation.setDeviceMetricsOverride", "width", 360, "height", 700, "deviceScaleFactor", 1, "mobile", false)
	pages := contents(t, out)
	for _, address := range []string{"index.html", "tasks/1.html", "flags/1.html", "trials/1-1-1.html", "pair.html?a=1&b=2"} {
		// Escaping alone must be enough, so the pages are opened without their Content-Security-Policy too.
		name, _, _ := strings.Cut(address, "?")
		for _, page := range []string{pages[name], policy.ReplaceAllString(pages[name], "")} {
			put(t, filepath.Join(out, name), []byte(page))
			b.open(out + "/" + address)
			b.expect(pwned+` || !!document.querySelector("img")`, "false")
			b.expect(`document.body.innerText.includes("<img src=x") && !document.body.innerText.includes("\u202e")`, "true")
			b.expect(`getComputedStyle(document.body).fontSize`, "14px")
			b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
			for _, request := range b.requests {
				if !strings.HasPrefix(request, "file://"+out+"/") {
					t.Errorf("%s asks for %s", name, request)
				}
			}
			if b.complaints != nil {
				t.Errorf("%s: %s", name, b.complaints)
			}
		}
	}
	// The Content-Security-Policy alone must be enough too. The control has neither the policy nor the escaping.
	for _, name := range []string{"index.html", "pair.html"} {
		raw := strings.Replace(pages[name], "<main>", "<main>"+hostile, 1)
		for page, want := range map[string]string{raw: "false", policy.ReplaceAllString(raw, ""): "true"} {
			put(t, filepath.Join(out, name), []byte(page))
			b.open(filepath.Join(out, name))
			b.expect(pwned, want)
		}
	}
}

// divergingRun returns a run whose second harness writes a note and refuses one stop.
func divergingRun(t *testing.T) string {
	return store(t, plan([]string{"none", "again", "absent"}, []string{"t"}, 2), func(r *trial.Result, _ string) []byte {
		call := st.Bash(r.Harness, "ls") // Each harness's call has a different id.
		records := []any{st.Request(st.User("Go.")), st.Reply(st.Says("", call)), st.Request(st.Says("", call), st.Result(call.ID, "a.txt"))}
		switch r.Harness {
		case "absent":
			r.Status = ""
			return nil
		case "again":
			records = append(records, &abi.Decision{Notes: []string{"noted"}}, st.Reply(st.Says("Done.")), st.Stop(),
				&abi.Decision{Stop: &abi.StopDecision{ContinueWith: new("Check.")}}, st.Request(st.Says("Done."), st.User("Check.")))
		}
		return st.Trace(t, append(records, st.Reply(st.Says("Done.")), &trace.End{By: "agent"})...)
	})
}

func TestSideBySideByKeyboard(t *testing.T) {
	b, out := newBrowser(t), write(t, Options{Run: divergingRun(t)})
	b.open(out + "/index.html")
	for _, link := range []string{".grid td a", `a[href*="trials/1-2-1"]`, `a[href*="pair.html"]`} {
		b.tabTo(link)
		b.await(func() { b.press("Enter") })
	}
	b.expect(status, "They part after 5 steps.")
	side := func(s string) string {
		return `[...document.querySelectorAll("#apart [data-side=` + s + `] .text")].map(e => e.innerText).join()`
	}
	b.expect(side("A"), "")
	b.expect(side("B"), "Check.,Done.")
	b.expect(`document.body.innerText.includes("a.txt")`, "false")
	b.tabTo("#fold > summary")
	b.press("Enter")
	b.expect(`["a.txt", "noted"].every(s => document.body.innerText.includes(s))`, "true")

	b.eval(`document.forms[0].b.value = 1; document.forms[0].brep.value = 2`)
	b.tabTo("button")
	b.await(func() { b.press("Enter") })
	b.expect(status, "The model saw and said the same in both.")

	b.open(out + "/pair.html?a=1&b=3")
	b.expect(status+`.startsWith("Trial B has no result")`, "true")
	b.open(out + "/pair.html?task=../../x&a=1&b=2")
	b.expect(`[...document.scripts].map(s => s.getAttribute("src")).join()`, "trials/1-1-1.js,trials/1-2-1.js,pair.js")
}

func TestTheLargestPagesOpen(t *testing.T) {
	b, out := newBrowser(t), write(t, Options{Run: hugeRun(t)})
	b.open(out + "/trials/1-1-1.html")
	b.expect(`document.querySelectorAll(".step").length`, "2001")
	b.open(out + "/pair.html?a=1&b=2")
	b.expect(`document.querySelectorAll(".step").length`, "4002")
}

func TestDarkAndLight(t *testing.T) {
	b, seen := newBrowser(t), map[string]bool{}
	b.open(write(t, Options{Run: divergingRun(t)}) + "/index.html")
	for _, scheme := range []string{"light", "dark"} {
		b.call("Emulation.setEmulatedMedia", "features", []map[string]string{{"name": "prefers-color-scheme", "value": scheme}})
		seen[b.eval(`getComputedStyle(document.body).color`)], seen[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true, true
	}
	if len(seen) != 4 {
		t.Errorf("the two schemes have the colours %v", seen)
	}
}
