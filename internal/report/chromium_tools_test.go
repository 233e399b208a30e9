//go:build tools && unix

package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// A browser is one tab of headless Chromium, driven over a pipe in the DevTools protocol.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *bufio.Reader
	session string
	id      int
	loaded  bool
	// requests holds the addresses that the page asked for. complaints holds its exceptions and the browser's errors.
	requests, complaints []string
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath(cmp.Or(os.Getenv("CAVESSON_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install Chromium (apt-get install chromium), or name yours in CAVESSON_TEST_CHROMIUM", err)
	}
	cmd := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 { // Chromium refuses to start as root with its sandbox on.
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	in, to, err := os.Pipe()
	must(t, err)
	from, out, err := os.Pipe()
	must(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{in, out}, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=")
	must(t, cmd.Start())
	_, _ = in.Close(), out.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _ = cmd.Wait(), to.Close(), from.Close()
	})
	must(t, from.SetReadDeadline(time.Now().Add(5*time.Minute))) // This only ends a test that hangs.

	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	target := b.call("Target.createTarget", "url", "about:blank").Get("targetId").Str
	b.session = b.call("Target.attachToTarget", "targetId", target, "flatten", true).Get("sessionId").Str
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.call(domain + ".enable")
	}
	return b
}

// call invokes a DevTools method. Its parameters alternate between names and values.
func (b *browser) call(method string, pairs ...any) gjson.Result {
	b.t.Helper()
	params := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		params[pairs[i].(string)] = pairs[i+1]
	}
	b.id++
	message := map[string]any{"id": b.id, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	data, err := json.Marshal(message)
	must(b.t, err)
	_, err = b.to.Write(append(data, 0))
	must(b.t, err)
	for {
		if m := b.next(); m.Get("id").Int() != int64(b.id) {
			continue
		} else if m.Get("error").Exists() || m.Get("result.exceptionDetails").Exists() {
			b.t.Fatalf("%s %v: %s", method, pairs, m.Raw)
		} else {
			return m.Get("result")
		}
	}
}

func (b *browser) next() gjson.Result {
	text, err := b.from.ReadString(0)
	if err != nil {
		b.t.Fatalf("Chromium does not answer (%v); see whether `chromium --headless --dump-dom about:blank` works", err)
	}
	m := gjson.Parse(strings.TrimSuffix(text, "\x00"))
	switch m.Get("method").Str {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Get("params.request.url").Str)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.complaints = append(b.complaints, m.Get("params").Raw)
	}
	return m
}

// await performs an action that opens another page, and waits until that page has loaded.
func (b *browser) await(leave func()) {
	b.loaded, b.requests, b.complaints = false, nil, nil
	for leave(); !b.loaded; {
		b.next()
	}
}

func (b *browser) open(path string) {
	b.await(func() { b.call("Page.navigate", "url", "file://"+path) })
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", "expression", expression, "returnByValue", true).Get("result.value").String()
}

func (b *browser) press(key string) {
	code, text := 9, ""
	if key == "Enter" {
		code, text = 13, "\r"
	}
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", "type", kind, "key", key, "windowsVirtualKeyCode", code, "text", text)
	}
}

// tabTo presses Tab until the focus is on an element that matches selector.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 100 {
		b.press("Tab")
		if b.eval("document.activeElement.matches(`"+selector+"`)") == "true" {
			return
		}
	}
	b.t.Fatalf("Tab never reaches %s", selector)
}
