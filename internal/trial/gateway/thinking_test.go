package gateway

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/providertest"
	"github.com/cavesson-dev/cavesson/internal/model/wire"
)

// thinker is an agent's conversation with a model that binds its thinking.
type thinker struct {
	*testing.T
	server   *providertest.Server
	model    *model.Model
	bindings thinkingGuard
	view     editedHistory
	history  []string // the agent's own
	turns    int
}

func newThinker(t *testing.T, ref string) *thinker {
	k := &thinker{T: t, server: providertest.Start(t, `rules: [{replies: [`+strings.Repeat("{bash: ls},", 30)+`]}]`)}
	m, err := model.Resolve(ref, k.server.BaseURL(ref), providertest.Getenv)
	if err != nil {
		t.Fatal(err)
	}
	k.model, k.history = m, wire.Anthropic.Encode(abi.Message{Role: abi.RoleUser, Text: strings.Repeat("A long task. ", 300)})
	return k
}

func (k *thinker) request() *wire.Request {
	r, err := wire.Anthropic.Parse(wire.Anthropic.Compose(k.model.FitDraft(wire.Draft{
		System: "sys", Messages: k.history, Tools: []abi.Tool{{Name: "bash"}}, Params: abi.ModelParams{Model: k.model.Name}, Cache: true,
	})))
	if err != nil {
		k.Fatal(err)
	}
	return r
}

func (k *thinker) post(body string) (status int, answer string) {
	res, err := k.model.Post(k.Context(), model.Call{Format: wire.Anthropic, Body: body})
	if err != nil {
		k.Fatal(err)
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		k.Fatal(err)
	}
	return res.StatusCode, string(text)
}

// turn makes one call under the harness's decision, and returns the request that the provider got and its reply.
func (k *thinker) turn(edit wire.Edit, d *abi.BeforeModelDecision) (sent string, reply *wire.Reply) {
	k.Helper()
	r := k.request()
	k.view.update(r.Messages, false)
	if err := k.view.apply(d); err != nil {
		k.Fatal(err)
	}
	edit.Messages = k.view.render(wire.Anthropic)
	edit, answered := k.bindings.dropStale(wire.Anthropic, r, k.model, edit)
	sent = wire.Anthropic.Rewrite(r, edit)
	status, answer := k.post(sent)
	answer = strings.Replace(answer, `"call_`, fmt.Sprintf(`"call%d_`, k.turns), 1) // a script repeats ids, and Claude never does
	reply, echo, err := wire.ReadAnswer(wire.Anthropic, answer)
	if status != http.StatusOK || err != nil {
		k.Fatalf("%s\nto %s", answer, gjson.Get(sent, "messages"))
	}
	answered(reply)
	k.turns++
	result := abi.ToolResult{CallID: reply.Message.ToolCalls[0].ID, Output: strings.Repeat("x", k.turns)}
	k.history = slices.Concat(k.history, []string{echo}, wire.Anthropic.Encode(abi.Message{Role: abi.RoleUser, ToolResults: []abi.ToolResult{result}}))
	return sent, reply
}

func thinkingIn(body string) int64 { return gjson.Get(body, "messages.#.content.0.signature|#").Int() }

func TestAnEditCostsOnlyTheThinkingThatItUnbinds(t *testing.T) {
	t.Parallel()
	k, none := newThinker(t, "anthropic/claude-sonnet-5-5"), new(abi.BeforeModelDecision)
	for range 3 {
		own := k.request().Body
		if sent, _ := k.turn(wire.Edit{}, none); sent != own {
			t.Errorf("an unedited request became %s", sent)
		}
	}
	note := []abi.Message{{Role: abi.RoleUser, Text: "A note."}}
	if sent, _ := k.turn(wire.Edit{}, &abi.BeforeModelDecision{Append: note}); thinkingIn(sent) != 3 {
		t.Errorf("a message at the end left %d of 3 blocks", thinkingIn(sent))
	}
	// The second call and its result give way to a summary. Of the four blocks, only the first precedes that.
	if sent, _ := k.turn(wire.Edit{}, &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{{From: 3, To: 5, Messages: note}}}); thinkingIn(sent) != 1 {
		t.Errorf("the summary left %d blocks", thinkingIn(sent))
	}
	sent, reply := k.turn(wire.Edit{}, none)
	if thinkingIn(sent) != 2 || reply.Usage.CachedTokens < 1000 {
		t.Errorf("the next turn has %d blocks, and %d cached tokens", thinkingIn(sent), reply.Usage.CachedTokens)
	}
	r := k.request()
	k.view.update(r.Messages, false)
	status, answer := k.post(wire.Anthropic.Rewrite(r, wire.Edit{Messages: k.view.render(wire.Anthropic)}))
	if status != http.StatusBadRequest || !strings.Contains(answer, "bound to a different conversation") {
		t.Errorf("the same history with all its thinking got %d: %s", status, answer)
	}
}

// A control, and an agent's request for a summary, carry the history without the harness's edits.
func TestARequestWithoutTheEditsIsValid(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]wire.Edit{
		"a system prompt": {AppendSystem: "Be brief."},
		"a tool":          {AddTools: []abi.Tool{{Name: "view"}}},
	} {
		k := newThinker(t, "anthropic/claude-sonnet-5-5")
		k.turn(edit, new(abi.BeforeModelDecision))
		r := k.request()
		if status, _ := k.post(r.Body); status != http.StatusBadRequest {
			t.Errorf("%s: the agent's own request got %d", name, status)
		}
		bare, _ := k.bindings.dropStale(wire.Anthropic, r, k.model, wire.Edit{})
		if status, answer := k.post(wire.Anthropic.Rewrite(r, bare)); status != http.StatusOK {
			t.Errorf("%s: %s", name, answer)
		}
		if sent, _ := k.turn(edit, new(abi.BeforeModelDecision)); thinkingIn(sent) != 1 {
			t.Errorf("%s: the conversation itself lost its thinking", name)
		}
	}
}

func TestAModelThatDoesNotBindKeepsItsThinking(t *testing.T) {
	t.Parallel()
	k := newThinker(t, "anthropic/claude-haiku-4-5")
	edit := k.model.Fit(wire.Edit{Params: abi.ModelParams{Effort: abi.EffortLow}})
	k.turn(edit, new(abi.BeforeModelDecision))
	reworded := abi.HistoryEdit{To: 1, Messages: []abi.Message{{Role: abi.RoleUser, Text: "Another task."}}}
	if sent, _ := k.turn(edit, &abi.BeforeModelDecision{Edits: []abi.HistoryEdit{reworded}}); thinkingIn(sent) != 1 {
		t.Errorf("sent %s", sent)
	}
}

func TestAnySeriesOfEditsIsValid(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		k, random := newThinker(t, "anthropic/claude-sonnet-5-5"), rand.New(rand.NewPCG(seed, 0))
		for range 12 {
			k.view.update(k.request().Messages, false)
			var cuts []uint32 // the indexes that do not separate a call from its result
			for i, e := range k.view.entries {
				if i > 0 && len(k.view.message(e).ToolResults) == 0 {
					cuts = append(cuts, uint32(i))
				}
			}
			cuts = append(cuts, uint32(len(k.view.entries)))
			a, b := cuts[random.IntN(len(cuts))], cuts[random.IntN(len(cuts))]
			edit := abi.HistoryEdit{From: min(a, b), To: max(a, b)}
			if random.IntN(2) == 0 {
				edit.Messages = []abi.Message{{Role: abi.RoleUser, Text: "A note."}}
			}
			d := new(abi.BeforeModelDecision)
			if random.IntN(2) == 0 {
				d.Edits = []abi.HistoryEdit{edit}
			}
			k.turn(wire.Edit{}, d)
		}
	}
}

func TestAnAgentsOwnSummaryUnbindsThinkingToo(t *testing.T) {
	t.Parallel()
	k, none := newThinker(t, "anthropic/claude-sonnet-5-5"), new(abi.BeforeModelDecision)
	k.turn(wire.Edit{}, none)
	k.turn(wire.Edit{}, none)
	k.history = append(wire.Anthropic.Encode(abi.Message{Role: abi.RoleUser, Text: "A summary."}), k.history[3:]...)
	k.view = editedHistory{}
	if status, _ := k.post(k.request().Body); status != http.StatusBadRequest {
		t.Errorf("the agent's own request got %d", status)
	}
	k.turn(wire.Edit{}, none)
	if sent, _ := k.turn(wire.Edit{}, none); thinkingIn(sent) != 1 {
		t.Errorf("sent %s", sent)
	}
}

func TestThinkingFromBeforeTheEpisodeGoesUpUnchanged(t *testing.T) {
	t.Parallel()
	k, none := newThinker(t, "anthropic/claude-sonnet-5-5"), new(abi.BeforeModelDecision)
	k.turn(wire.Edit{}, none)
	k.bindings = thinkingGuard{}
	own := k.request().Body
	if sent, _ := k.turn(wire.Edit{}, none); sent != own {
		t.Errorf("sent %s", sent)
	}
}

// The gateway cannot see this coming, since agents vary their system prompts in ways that the provider allows.
func TestThinkingGoesOnceTheProviderHasRejectedIt(t *testing.T) {
	t.Parallel()
	k := newThinker(t, "anthropic/claude-sonnet-5-5")
	r := &rig{t: t, format: wire.Anthropic, config: Config{Model: k.model}}
	r.start()
	for _, system := range []string{"sys", "changed", "changed"} {
		body := strings.Replace(k.request().Body, `"sys"`, wire.Quote(system), 1)
		res := must(http.DefaultClient.Do(r.request(r.path(), body)))
		answer := string(must(io.ReadAll(res.Body)))
		res.Body.Close()
		reply, echo, err := wire.ReadAnswer(wire.Anthropic, answer)
		if err != nil {
			t.Fatal(answer)
		}
		k.history = slices.Concat(k.history, []string{echo}, wire.Anthropic.Encode(answered(reply.Message.ToolCalls[0].ID, "ok")))
	}
	if sent := k.server.Requests(); len(sent) != 4 || len(k.server.Refusals()) != 1 || thinkingIn(sent[3].Body) != 1 {
		t.Errorf("%d requests, with the refusals %q", len(sent), k.server.Refusals())
	}
}
