package report

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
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

const candidatesPerPage = 100

type boardView struct {
	Rows        []boardRow
	Comparisons []comparisonRow
	// K is 0 if pass@k would add nothing.
	K     int
	Ticks []tick
	Pager pager
}

type boardRow struct {
	compare.Row
	Rank             int
	Name             string
	Baseline         bool
	At, From, To     string // on the scale
	Tokens, PerTrial string
}

type comparisonRow struct {
	compare.Comparison
	Name, Words, PText, HolmText string
}

// boardPages returns the first page, which is part of the front page.
func (r *Report) boardPages(s scale) (first boardView, err error) {
	a := r.analysis
	comparisons, baselines := map[string]compare.Comparison{}, map[string]bool{}
	for _, c := range a.Comparisons {
		comparisons[c.Harness], baselines[c.Baseline] = c, true
	}
	file := func(at int) string {
		if at == 0 {
			return "index.html"
		}
		return numbered("board", at)
	}
	pages := pagesOf(len(a.Leaderboard), candidatesPerPage)
	for at := 0; at < pages && err == nil; at++ {
		v := boardView{Ticks: s.ticks(short), Pager: paginate("Page", at, pages, file)}
		for i, row := range onPage(a.Leaderboard, at, candidatesPerPage) {
			v.Rows = append(v.Rows, r.boardRow(row, at*candidatesPerPage+i+1, baselines[row.Harness], s))
			if c, compared := comparisons[row.Harness]; compared {
				c.Low, c.High = c.Interval()
				v.Comparisons = append(v.Comparisons, comparisonRow{c, r.name(c.Harness), r.sentence(c.Verdict), probability(c.P), probability(c.PHolm)})
			}
			if a.K > 1 && row.PassAtK != nil {
				v.K = a.K
			}
		}
		if at == 0 {
			first = v
		} else {
			err = r.page(file(at), "boardPage", "Leaderboard", v)
		}
	}
	return first, err
}

func (r *Report) boardRow(row compare.Row, rank int, baseline bool, s scale) boardRow {
	v := boardRow{Row: row, Rank: rank, Name: r.name(row.Harness), Baseline: baseline, Tokens: "-", PerTrial: "-"}
	if row.Mean != nil {
		v.At = s.percent(*row.Mean)
	}
	if row.Low != nil && row.High != nil {
		v.From, v.To = s.percent(*row.Low), s.percent(*row.High)
	}
	if c := r.candidates[r.candidateAt[row.Harness]]; c.trials > 0 {
		tokens, usd := c.perTrial()
		v.Tokens, v.PerTrial = commas(tokens), dollars(usd)
	}
	return v
}

// perTrial shares out the nominal spend, so that candidates with more trials, or with shared replies, compare fairly.
// It rounds up, so that only nothing is 0.
func (c candidate) perTrial() (tokens int64, usd *budget.USD) {
	share := func(total int64) int64 { return total/int64(c.trials) + min(total%int64(c.trials), 1) }
	if total := cost(c.usage); total != nil {
		usd = new(budget.USD(share(int64(*total))))
	}
	return share(c.usage.Tokens()), usd
}

// rewardScale covers 0 to 1, and every mean and interval.
func (r *Report) rewardScale() scale {
	s := scale{0, 1}
	for _, row := range r.analysis.Leaderboard {
		s = s.with(row.Mean, row.Low, row.High)
	}
	return s
}

const gridRows, gridColumns = 100, 12

type gridView struct {
	Columns      []string
	Rows         []gridRow
	Down, Across pager
}

type gridRow struct {
	Task, Href string
	Cells      []gridCell
}

type gridCell struct {
	Mean *float64
	Href string
	// Shade is from 0 to 4.
	Shade int
	// Marks are for faults, errors and flags among the cell's trials.
	Bad, Flagged bool
}

// gridPages returns the first tile, which is part of the front page.
func (r *Report) gridPages() (first gridView, err error) {
	a, s := r.analysis, scale{0, 1}
	for _, row := range a.Leaderboard {
		s = s.with(row.TaskMeans...)
	}
	file := func(down, across int) string {
		if down+across == 0 {
			return "index.html#tasks"
		}
		return fmt.Sprintf("grid-%d-%d.html", down+1, across+1)
	}
	downs, acrosses := pagesOf(len(a.Tasks), gridRows), pagesOf(len(a.Leaderboard), gridColumns)
	for tile := 0; tile < downs*acrosses && err == nil; tile++ {
		down, across := tile/acrosses, tile%acrosses
		v := r.tile(down, across, s)
		v.Down = paginate("Tasks", down, downs, func(n int) string { return file(n, across) })
		v.Across = paginate("Harnesses", across, acrosses, func(n int) string { return file(down, n) })
		if tile == 0 {
			first = v
		} else {
			err = r.page(file(down, across), "gridPage", "Tasks", v)
		}
	}
	return first, err
}

func (r *Report) tile(down, across int, s scale) (v gridView) {
	columns := onPage(r.analysis.Leaderboard, across, gridColumns)
	for _, c := range columns {
		v.Columns = append(v.Columns, r.name(c.Harness))
	}
	for i, task := range onPage(r.analysis.Tasks, down, gridRows) {
		row := gridRow{Task: r.name(task), Href: numbered(taskStem(r.taskAt[task]), 0)}
		for _, c := range columns {
			cell := r.cell(r.taskAt[task], r.candidateAt[c.Harness])
			if cell.Mean = c.TaskMeans[down*gridRows+i]; cell.Mean != nil {
				cell.Shade = int(math.Round(4 * s.share(*cell.Mean)))
			}
			row.Cells = append(row.Cells, cell)
		}
		v.Rows = append(v.Rows, row)
	}
	return v
}

func (r *Report) cell(task, candidate int) (c gridCell) {
	first := r.find(task, candidate, 1)
	if first == nil {
		return c
	}
	c.Href = inTask(first)
	if r.run.Reps == 1 && !r.Public {
		c.Href = "trials/" + first.id() + ".html"
	}
	for _, o := range r.byTask[task][first.place:] {
		if o.candidate != candidate {
			break
		}
		c.Bad, c.Flagged = c.Bad || o.status != trial.Graded, c.Flagged || len(o.flags) > 0
	}
	return c
}
