package report

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// maxListed limits each list of warnings or names on the front page.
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

// writeFrontPage writes index.html, after the pages that it links to: more of the leaderboard and task grid, and flagged trials.
func (r *Report) writeFrontPage() (err error) {
	a := r.analysis
	v := frontView{About: r.about(), Public: r.Public, Verdict: r.sentence(a.Verdict), Won: len(a.Winners) > 0}
	v.Chart, v.Facts = r.chart(), r.runFacts()
	for _, w := range onPage(a.Warnings, 0, maxListed) {
		v.Warnings = append(v.Warnings, r.sentence(w))
	}
	if more := len(a.Warnings) - maxListed; more > 0 {
		v.Warnings = append(v.Warnings, count(more, "more warning")+" would not fit; cavesson compare prints them all.")
	}
	if v.Board, err = r.writeBoardPages(); err != nil {
		return err
	}
	if v.Grid, err = r.writeGridPages(); err != nil {
		return err
	}
	if v.Concerns, err = r.writeConcerns(); err != nil {
		return err
	}
	title := "Harness comparison"
	if dir, err := filepath.Abs(r.Run); err == nil && !r.Public {
		title = name(filepath.Base(dir))
	}
	return r.writePage("index.html", "front", title, v)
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
	facts := []fact{
		{"Agents", strings.Join(agents, ", ")}, {"Models", strings.Join(models, ", ")},
		{"Effects granted", cmp.Or(strings.Join(effects, ", "), "none")},
		{"Each episode's budget", count(r.run.MaxModelCalls, "model call") + ", " + count(r.run.MaxTokens, "token")},
	}
	if modes != nil {
		facts = append(facts, fact{"Weaker modes", strings.Join(modes, ", ")})
	}
	facts = append(facts, r.spendFacts()...)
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

// spendFacts describes the nominal spend, which counts cached model replies at full price, and the real spend if that differs.
func (r *Report) spendFacts() []fact {
	describe := func(u budget.Usage) string {
		usd := "cost unknown"
		if cost, known := u.Cost(); known {
			usd = cost.String()
		}
		return fmt.Sprintf("%s, %s, %s", count(u.ModelCalls, "model call"), count(u.Tokens(), "token"), usd)
	}
	if r.paid == r.nominal {
		return []fact{{"Spend", describe(r.paid)}}
	}
	return []fact{{"Nominal spend", describe(r.nominal)}, {"Real spend", describe(r.paid)}}
}

const candidatesPerPage = 100

type boardView struct {
	Rows        []boardRow
	Comparisons []comparisonRow
	// K is the k of the pass@k column. It is 0, which hides the column, if k is 1 or pass@k is unknown.
	K     int
	Ticks []tick
	Pager pager
}

type boardRow struct {
	compare.Row
	Rank             int
	Name             string
	Baseline         bool
	At, From, To     string // The positions of the mean and of its interval's ends, as percentages of the axis.
	Tokens, PerTrial string
}

type comparisonRow struct {
	compare.Comparison
	Name, Words, PText, HolmText string
}

// writeBoardPages writes the leaderboard's pages, except for the first, which it returns for the front page to show.
func (r *Report) writeBoardPages() (first boardView, err error) {
	a, s := r.analysis, scale{0, 1}
	for _, row := range a.Leaderboard {
		s = s.with(row.Mean, row.Low, row.High)
	}
	comparisons, baselines := map[string]compare.Comparison{}, map[string]bool{}
	for _, c := range a.Comparisons {
		comparisons[c.Harness] = c
		baselines[c.Baseline] = true
	}
	file := func(at int) string {
		if at == 0 {
			return "index.html"
		}
		return pageFile("board", at)
	}
	pages := pageCount(len(a.Leaderboard), candidatesPerPage)
	for at := 0; at < pages && err == nil; at++ {
		v := boardView{Ticks: s.ticks(abbreviate), Pager: paginate("Page", at, pages, file)}
		for i, row := range onPage(a.Leaderboard, at, candidatesPerPage) {
			v.Rows = append(v.Rows, r.boardRow(row, at*candidatesPerPage+i+1, baselines[row.Harness], s))
			if c, compared := comparisons[row.Harness]; compared {
				c.Low, c.High = c.Interval()
				shown := comparisonRow{c, r.name(c.Harness), r.sentence(c.Verdict), probability(c.P), probability(c.PHolm)}
				v.Comparisons = append(v.Comparisons, shown)
			}
			if a.K > 1 && row.PassAtK != nil {
				v.K = a.K
			}
		}
		if at == 0 {
			first = v
		} else {
			err = r.writePage(file(at), "boardPage", "Leaderboard", v)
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

// perTrial returns the mean spend of a trial, with cached model replies at full price. It rounds up, so a small spend never shows as 0.
func (c candidate) perTrial() (tokens int64, usd *budget.USD) {
	share := func(total int64) int64 { return total/int64(c.trials) + min(total%int64(c.trials), 1) }
	if total, known := c.usage.Cost(); known {
		usd = new(budget.USD(share(int64(total))))
	}
	return share(c.usage.Tokens()), usd
}

// The grid shows the mean reward of each candidate on each task. One page of it, a tile, has at most this size.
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
	Mean    *float64
	Href    string
	Shade   int  // The background's shade, from 0 for the lowest reward to 4 for the highest.
	Bad     bool // Whether any of the cell's trials had a fault or an error.
	Flagged bool // Whether any of the cell's trials has an audit flag.
}

// writeGridPages writes the grid's tiles, except for the first, which it returns for the front page to show.
func (r *Report) writeGridPages() (first gridView, err error) {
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
	tilesDown, tilesAcross := pageCount(len(a.Tasks), gridRows), pageCount(len(a.Leaderboard), gridColumns)
	for tile := 0; tile < tilesDown*tilesAcross && err == nil; tile++ {
		down, across := tile/tilesAcross, tile%tilesAcross
		v := r.tile(down, across, s)
		v.Down = paginate("Tasks", down, tilesDown, func(n int) string { return file(n, across) })
		v.Across = paginate("Harnesses", across, tilesAcross, func(n int) string { return file(down, n) })
		if tile == 0 {
			first = v
		} else {
			err = r.writePage(file(down, across), "gridPage", "Tasks", v)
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
		row := gridRow{Task: r.name(task), Href: pageFile(taskStem(r.taskAt[task]), 0)}
		for _, c := range columns {
			cell := r.cell(r.taskAt[task], r.candidateAt[c.Harness])
			if cell.Mean = c.TaskMeans[down*gridRows+i]; cell.Mean != nil {
				cell.Shade = int(math.Round(4 * s.fraction(*cell.Mean)))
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
	c.Href = taskPageLink(first)
	if r.run.Reps == 1 && !r.Public {
		c.Href = "trials/" + first.id() + ".html"
	}
	for _, o := range r.byTask[task][first.index:] {
		if o.candidate != candidate {
			break
		}
		c.Bad = c.Bad || o.status != trial.Graded
		c.Flagged = c.Flagged || len(o.flags) > 0
	}
	return c
}
