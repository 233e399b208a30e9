//go:build data

package spectest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/host/internal/machine"
	"github.com/cavesson-dev/cavesson/host/internal/meter"
	"github.com/cavesson-dev/cavesson/internal/base/wasm"
)

const (
	passed    = "passed"
	failed    = "FAILED"
	entangled = "not run: linked with a refused module"
)

// A runner plays one script.
type runner struct {
	t          *testing.T
	dir        string
	modules    map[string]*module // by name; the latest is also under ""
	registered exporters
	command
}

// run carries out a command, and returns the heading to count it under.
func (r *runner) run(c command) string {
	r.command = c
	switch c.Type {
	case "module":
		return r.define()
	case "register":
		r.registered[c.As] = r.modules[c.Name]
		return passed
	case "assert_unlinkable":
		return "not run: the host does not link modules"
	case "assert_invalid", "assert_malformed":
		return r.refuse()
	case "assert_uninstantiable":
		return r.uninstantiable()
	case "action", "assert_return", "assert_trap", "assert_exhaustion":
		m := r.modules[c.Action.Module]
		if obstacle := m.obstacle(); obstacle != "" {
			return obstacle
		}
		return r.call(m, c.Action.Field)
	}
	return r.fail("unknown command")
}

func (r *runner) fail(format string, args ...any) string {
	r.t.Errorf("line %d, %s: %s", r.Line, r.Type, fmt.Sprintf(format, args...))
	return failed
}

func (r *runner) binary() []byte {
	binary, err := os.ReadFile(filepath.Join(r.dir, r.Filename))
	must(r.t, err)
	return binary
}

var tooMany = regexp.MustCompile(`^too many ([a-z ]+):`)

// limit names the limit that err reports, if it reports one.
func limit(err error) string {
	e, ok := errors.AsType[*wasm.Error](err)
	switch {
	case !ok || !e.Limit:
		return ""
	case strings.Contains(e.Cause, "which is not a function"):
		return "refused for a limit: imports a memory, table or global"
	case tooMany.MatchString(e.Cause):
		return "refused for a limit: " + tooMany.FindStringSubmatch(e.Cause)[1]
	}
	return "refused for a limit: " + e.Cause
}

func (r *runner) refuse() string {
	if r.ModuleType == "text" {
		return "not run: in the text format"
	}
	_, err := wasm.Decode(r.binary())
	if err == nil {
		return r.fail("accepted, but should be refused for %q", r.Text)
	} else if reason := limit(err); reason != "" {
		return reason
	}
	return passed
}

// load returns the command's module, or the heading for why it cannot run, or the reader's claim that it is invalid.
func (r *runner) load() (m *module, heading string, err error) {
	decoded, err := wasm.Decode(r.binary())
	switch {
	case limit(err) != "":
		m, heading = &module{unusable: "not run: its module was refused"}, limit(err)
	case err != nil:
		return &module{unusable: failed}, "", err
	case !r.registered.canAnswer(decoded):
		m, heading = &module{unusable: entangled}, entangled
	default:
		return r.registered.instantiate(r.t, decoded), "", nil
	}
	if strings.Contains(heading, "imports") {
		r.spoilExporters()
	}
	return m, heading, nil
}

// spoilExporters gives up on the modules whose memory, table or global a refused module might have changed.
func (r *runner) spoilExporters() {
	for name, m := range r.registered {
		if m.unusable == "" && bytes.Contains(r.binary(), new(wasm.Writer).Sized([]byte(name)).Bytes) {
			m.unusable = entangled
		}
	}
}

func (r *runner) define() string {
	m, heading, err := r.load()
	r.modules[""], r.modules[r.Name] = m, m
	switch {
	case err != nil:
		return r.fail("a valid module is refused: %v", err)
	case heading != "":
		return heading
	case m.hasStart:
		return r.call(m, meter.Start)
	}
	return passed
}

func (r *runner) uninstantiable() string {
	switch m, heading, err := r.load(); {
	case err != nil && strings.Contains(err.Error(), "lies outside") && strings.HasPrefix(r.Text, "out of bounds"):
		return passed // validation already refuses what would trap
	case err != nil:
		return r.fail("refused with %q, want %q", err, r.Text)
	case heading != "":
		return heading
	case m.hasStart:
		return r.call(m, meter.Start)
	}
	return r.fail("instantiated, want %q", r.Text)
}

// traps maps the scripts' wording of a trap to ours, where the two differ.
var traps = map[string]string{
	"out of bounds table access": "invalid table access",
	"undefined element":          "invalid table access",
	"uninitialized element":      "invalid table access",
	"uninitialized element 2":    "invalid table access",
	"call stack exhausted":       machine.ErrStack.Error(),
}

func (r *runner) call(m *module, export string) string {
	var want []word
	if r.Type == "assert_return" {
		want = words(r.t, r.Expected)
	}
	heading, outcomes := passed, m.call(r.t, export, words(r.t, r.Action.Args), len(want))
	for _, o := range outcomes {
		if problem := r.check(o, want); problem != "" {
			heading = r.fail("%s on %s %s", export, o.engine, problem)
		} else if o.fuel != outcomes[0].fuel {
			heading = r.fail("%s took %d fuel on %s, but %d on %s", export, o.fuel, o.engine, outcomes[0].fuel, engines[0])
		}
	}
	return heading
}

func (r *runner) check(o outcome, want []word) (problem string) {
	if o.err == nil && r.Text != "" || o.err != nil && o.err.Error() != r.Text && o.err.Error() != traps[r.Text] {
		return fmt.Sprintf("ended with %v, want %q", o.err, r.Text)
	}
	for i, w := range want {
		if o.results[i]&w.mask != w.bits {
			return fmt.Sprintf("returned %#x, want %#x", o.results, want)
		}
	}
	return ""
}
