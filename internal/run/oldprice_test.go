package run

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/price"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// The earlier run's own price stands for the one that an earlier release had built in.
func TestAResumeKeepsThePriceThatItsEpisodesCountedBy(t *testing.T) {
	t.Parallel()
	r := costRig(t)
	r.model, r.Only, r.Budget.MaxEpisodeCost = "gpt-5-mini", []string{"a"}, 15*cent
	r.prices = must(price.Parse([]byte("openai/gpt-5-mini: {input: 100, cache_read: 10, output: 1000}")))
	r.run()

	r.Resume, r.Reps = true, 2
	today := *r.Models[0]
	today.Price = price.Builtin("openai", r.model).Price
	r.Models = []*model.Model{&today}
	if _, err := r.plan(); !strings.Contains(fmt.Sprint(err), "the price of openai/gpt-5-mini has changed") {
		t.Errorf("with another price of the user's: got %v", err)
	}

	var notes string
	today.PriceGiven, r.Note = false, func(line string) { notes += line }
	r.run()
	r.expect(runfolder.Bare, "a", trial.Graded, 1, "cost")
	if got := r.ledgerCosts(); got != "0.2 0.2" || !strings.Contains(notes, "keeps the price") || !strings.Contains(notes, "retire on 2026-12-11") {
		t.Errorf("the costs are %s, and the notes %q", got, notes)
	}
}

func TestALimitOnCostNeedsAPriceUnlessTheProviderReportsCosts(t *testing.T) {
	t.Parallel()
	for provider, refused := range map[string]bool{"openrouter": false, "vllm": true} {
		r := newRig(t, runfolder.Bare)
		r.provider, r.MaxCost = provider, cent
		r.provide()
		if err := newPlan(r.Options).checkPrices(); (err != nil) != refused {
			t.Errorf("%s: got %v", provider, err)
		}
	}
}
