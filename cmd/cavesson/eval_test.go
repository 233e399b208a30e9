package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/script"
)

func TestEvalsAtOnceShareRepliesAndOneAccount(t *testing.T) {
	t.Parallel()
	const calls = 4
	played, err := script.Parse([]byte("rules: [{replies: [{bash: touch done}]}]"))
	if err != nil {
		t.Fatal(err)
	}
	var asked atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		time.Sleep(200 * time.Millisecond) // so that the other evals ask for this reply while it is under way
		played.ServeHTTP(w, r)
	}))
	defer server.Close()
	for share, want := range map[string]int64{"--share-replies": 2, "--share-replies=false": 2 * calls} {
		dir := t.TempDir()
		if err := (files.Tree{
			"task/task.toml": nil, "task/instruction.md": []byte("Work."), "prices.yaml": []byte("openai/m: {input: 1, output: 10}"),
			"task/tests/test.sh": []byte("ls done | wc -l > /logs/verifier/reward.txt"),
		}).Write(dir); err != nil {
			t.Fatal(err)
		}
		asked.Store(0)
		var all sync.WaitGroup
		results := make([]eval.Result, calls)
		for i := range results {
			cmd := exec.Command("cavesson", "eval", "none", "--tasks", "task", "--out", "out",
				"--model", "openai/m", "--base-url", server.URL+"/v1", "--prices", "prices.yaml", share)
			cmd.Dir = dir
			cmd.Env = []string{"OPENAI_API_KEY=made-up", "CAVESSON_CACHE_DIR=" + filepath.Join(dir, "cache")}
			cmd.Stderr = t.Output()
			all.Go(func() {
				if out, err := cmd.Output(); err != nil || json.Unmarshal(out, &results[i]) != nil || *results[i].Score != 1 {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		all.Wait()
		var paid budget.Usage
		runs := map[string]bool{}
		for _, r := range results {
			paid.Add(r.Paid)
			runs[r.Run] = true
		}
		var account struct {
			Spent budget.USD `json:"spent_usd"`
		}
		data, _ := os.ReadFile(filepath.Join(dir, "out", "account.json"))
		cost, _ := paid.Cost()
		if json.Unmarshal(data, &account) != nil || cost == 0 || account.Spent != cost || asked.Load() != want || len(runs) != calls {
			t.Errorf("%s: %d requests that cost %v, in %d runs; the account is %s", share, asked.Load(), cost, len(runs), data)
		}
	}
}
