//go:build tools

package gateway

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// library makes one call with the maker's own client, whose retries are on.
func (r *rig) library() string {
	dir := agenttest.Dir(r.t)
	node := exec.Command(filepath.Join(dir, "node/bin/node"), "testdata/clients.mjs", dir, r.format.API().Name, r.url, token, fmt.Sprint(r.stream))
	node.Env = []string{}
	out, err := node.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func withLibraries(t *testing.T, test func(*testing.T, *rig)) {
	for _, f := range []wire.Format{wire.OpenAI, wire.Responses, wire.Anthropic} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,stream=%v", f.API().Name, stream), func(t *testing.T) { test(t, &rig{t: t, format: f, stream: stream}) })
		}
	}
}

func TestLibrariesGetOneReplyThroughFailures(t *testing.T) {
	withLibraries(t, func(_ *testing.T, r *rig) {
		r.config.Retry = RetryPolicy{First: 4 * time.Millisecond, Quiet: time.Millisecond}
		failures := []failure{status(429, ""), status(529, ""), status(200, "data: {oops\n\n")}
		r.provider = func(try int, w http.ResponseWriter, req *http.Request) {
			if try <= len(failures) {
				failures[try-1](w)
				return
			}
			answer := r.played(w, req)
			if try == len(failures)+1 {
				answer = answer[:len(answer)/2]
			}
			send(w, answer)
		}
		r.start()
		r.same(`["Looking.",{"command":"ls"}]`, r.library())
		r.spentCalls(1, 4)
		r.same(int64(r.fired(abi.HookAfterModel)[0].AfterModel.InputTokens), r.budget.Usage().InputTokens)
	})
}

func TestLibrariesDoNotRepeatAFailedCall(t *testing.T) {
	withLibraries(t, func(t *testing.T, r *rig) {
		r.provider = func(_ int, w http.ResponseWriter, req *http.Request) {
			answer := r.played(w, req)
			send(w, answer[:len(answer)*3/4])
		}
		r.start()
		if got := r.library(); !strings.HasPrefix(got, `{"failed"`) {
			t.Errorf("got %s", got)
		}
		endedWith[*Outage](r, "")
		r.same(1, len(r.fired(abi.HookBeforeModel)))
	})
}
