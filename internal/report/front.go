package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

const maxListed = 50

type frontView struct {
	About    string
	Public   bool
	Verdict  string
	Won      bool
	Warnings []string
	Board    boardView
	Chart    *chart
	Grid     gridView
	Concerns []concern
	Facts    []fact
}

// frontPages writes what does not fit on the front page, and then that.
func (r *Report) frontPages() (err error) {
	a, s := r.analysis, r.rewardScale()
	v := frontView{About: r.about(), Public: r.Public, Verdict: r.sentence(a.Verdict), Won: len(a.Winners) > 0, Chart: r.chart(), Facts: r.runFacts()}
	for _, w := range onPage(a.Warnings, 0, maxListed) {
		v.Warnings = append(v.Warnings, r.sentence(w))
	}
	if more := len(a.Warnings) - maxListed; more > 0 {
		v.Warnings = append(v.Warnings, count(more, "more warning")+" would not fit; cavesson compare prints them all.")
	}
	if v.Board, err = r.boardPages(s); err != nil {
		return err
	}
	if v.Grid, err = r.gridPages(); err != nil {
		return err
	}
	if v.Concerns, err = r.concerns(); err != nil {
		return err
	}
	title := "Harness comparison"
	if dir, err := filepath.Abs(r.Run); err == nil && !r.Public {
		title = name(filepath.Base(dir))
	}
	return r.page("index.html", "front", title, v)
}

func (r *Report) about() string {
	trials := count(r.run.Planned(), "trial")
	if len(r.trials) < r.run.Planned() {
		trials = commas(len(r.trials)) + " of " + trials
	}
	return fmt.Sprintf("%s × %s × %s · %s · %s", count(len(r.candidates), "candidate"), count(len(r.byTask), "task"),
		count(r.run.Reps, "repetition"), trials, r.run.CreatedAt.UTC().Format("2 January 2006"))
}

func (r *Report) runFacts() []fact {
	var agents, models, effects, modes []string
	for _, a := range onPage(r.run.Agents, 0, maxListed) {
		agents = append(agents, r.name(a.Name))
	}
	for _, m := range onPage(r.run.Models, 0, maxListed) {
		models = append(models, r.name(m.Name))
	}
	for _, e := range onPage(r.run.Grant, 0, maxListed) {
		effects = append(effects, e.String())
	}
	for _, m := range onPage(r.run.Modes, 0, maxListed) {
		modes = append(modes, r.name(m))
	}
	if effects == nil {
		effects = []string{"none"}
	}
	facts := []fact{
		{"Agents", strings.Join(agents, ", ")}, {"Models", strings.Join(models, ", ")}, {"Effects granted", strings.Join(effects, ", ")},
		{"Each episode's budget", count(r.run.MaxModelCalls, "model call") + ", " + count(r.run.MaxTokens, "token")},
	}
	if modes != nil {
		facts = append(facts, fact{"Weaker modes", strings.Join(modes, ", ")})
	}
	facts = append(facts, r.spend()...)
	if l := r.run.Learning; l != nil {
		facts = append(facts, fact{"Learning", "from " + count(l.Tasks, "training task") + "; what it spent is not counted here"})
	}
	for _, h := range onPage(r.run.Harnesses, 0, maxListed) {
		if !r.Public && strings.Contains(h.Digest, ":") {
			facts = append(facts, fact{r.name(h.Name), name(h.Digest)})
		}
	}
	return facts
}

func (r *Report) spend() []fact {
	tell := func(u budget.Usage) string {
		usd := "cost unknown"
		if known := cost(u); known != nil {
			usd = known.String()
		}
		return fmt.Sprintf("%s, %s, %s", count(u.ModelCalls, "model call"), count(u.Tokens(), "token"), usd)
	}
	if r.paid == r.nominal {
		return []fact{{"Spend", tell(r.paid)}}
	}
	return []fact{{"Nominal spend", tell(r.nominal)}, {"Real spend", tell(r.paid)}}
}
