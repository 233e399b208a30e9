package run

import (
	"database/sql"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

const cent = budget.Dollar / 100

// costRig's model does the task and never stops. At the rig's price each call costs 10 cents.
func costRig(t *testing.T) *rig {
	r := newRig(t, runfolder.Bare)
	r.Jobs = 1
	r.prices = must(price.Parse([]byte("openai/m: {input: 100, cache_read: 10, output: 1000}")))
	for _, name := range []string{"a", "b", "c"} {
		r.task(name, "Work.", wantsDone)
	}
	r.serve = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices": [{"finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls":
			[{"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{\"command\": \"touch done\"}"}}]}}],
			"usage": {"prompt_tokens": 1500, "prompt_tokens_details": {"cached_tokens": 1000}, "completion_tokens": 40}}`)
		return true
	}
	return r
}

func (r *rig) ledgerCosts() (costs string) {
	db := must(sql.Open("sqlite", filepath.Join(r.Out, "ledger.db")))
	defer db.Close()
	if err := db.QueryRow(`SELECT group_concat(coalesce(cost_usd, 'NULL'), ' ' ORDER BY task) FROM trials`).Scan(&costs); err != nil {
		r.t.Fatal(err)
	}
	return costs
}

func TestLimitsOnCost(t *testing.T) {
	t.Parallel()
	r := costRig(t)
	r.Budget.MaxEpisodeCost, r.MaxCost = 25*cent, 50*cent
	s := r.run()
	r.expect(runfolder.Bare, "a", trial.Graded, 1, budget.ErrCost.Error())
	r.expect(runfolder.Bare, "b", trial.Error, -1, "--max-cost")
	if cost, _ := s.Usage.Cost(); cost != 50*cent || s.Left != 1 || !s.MaxCostReached || len(r.requests) != 5 || r.ledgerCosts() != "0.3 0.2" {
		t.Errorf("%d requests, costs %s, summary %+v", len(r.requests), r.ledgerCosts(), s)
	}
	result := gjson.Get(r.file(runfolder.Bare, "a", trial.ResultFile), "[ended_by,usage.cost_usd]").Raw
	plan := gjson.GetBytes(must(os.ReadFile(filepath.Join(r.Out, "run.json"))), "[max_cost_usd,max_episode_cost_usd,models.0.price.cache_read]").Raw
	if result != `["cost",0.3]` || plan != "[0.5,0.25,10]" {
		t.Errorf("got %s and %s", result, plan)
	}
}

func TestUnknownCost(t *testing.T) {
	t.Parallel()
	r := costRig(t)
	r.prices, r.Budget.MaxModelCalls, r.Budget.MaxEpisodeCost = nil, 1, cent
	if _, err := r.plan(); err == nil || !strings.Contains(err.Error(), "--max-episode-cost needs the price of openai/m") {
		t.Errorf("with a limit: %v", err)
	}
	r.Budget.MaxEpisodeCost = 0
	s := r.run()
	if _, known := s.Usage.Cost(); known || s.Left != 0 || r.ledgerCosts() != "NULL NULL NULL" || !strings.Contains(r.file(runfolder.Bare, "a", trial.ResultFile), `"cost_usd": null`) {
		t.Errorf("costs %s, summary %+v", r.ledgerCosts(), s)
	}
}
