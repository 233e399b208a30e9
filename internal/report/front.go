package report

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"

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
	Concerns []concernGroup
	Facts    []fact
}

// writeFrontPage writes index.html, after the pages that it links to: more of the leaderboard and task grid, and flagged trials.
func (r *Report) writeFrontPage() (err error) {
	a := r.analysis
	v := frontView{About: r.about(), Public: r.Public, Verdict: r.sentence(a.Verdict), Won: len(a.Winners)+len(a.CostWinners) > 0}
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
	r.board = v.Board
	if v.Grid, err = r.writeGridPages(); err != nil {
		return err
	}
	if v.Concerns, err = r.writeConcerns(); err != nil {
		return err
	}
	title := "Harness comparison"
	if r.subfolder != "" {
		title = partTitles[r.subfolder]
	} else if dir, err := filepath.Abs(r.Run); err == nil && !r.Public {
		title = name(filepath.Base(dir))
	}
	return r.writePage("index.html", "front", title, v)
}

func (r *Report) about() string {
	trials := count(r.stored.Planned(), "trial")
	if len(r.trials) < r.stored.Planned() {
		trials = commas(len(r.trials)) + " of " + trials
	}
	reps := count(r.run.Reps, "repetition")
	if r.stored.Planned() < r.run.Planned() {
		reps = "up to " + reps
	}
	return fmt.Sprintf("%s × %s × %s · %s · %s", count(len(r.candidates), "candidate"), count(len(r.byTask), "task"),
		reps, trials, r.run.CreatedAt.UTC().Format("2 January 2006"))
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
		facts = append(facts, fact{"Learning", "from " + count(l.Tasks, "training task") + ": " + describeUsage(r.learning)})
	}
	for _, h := range onPage(r.run.Harnesses, 0, maxListed) {
		if !r.Public && strings.Contains(h.Digest, ":") {
			facts = append(facts, fact{r.name(h.Name), name(h.Digest)})
		}
	}
	return facts
}

// spendFacts describes the nominal spend, which counts shared replies at full price, and the real spend if that differs.
// Both include learning. The real spend also has the failed tries and the controls.
func (r *Report) spendFacts() []fact {
	if r.paid == r.nominal {
		return []fact{{"Spend", describeUsage(r.paid)}}
	}
	return []fact{{"Nominal spend", describeUsage(r.nominal)}, {"Real spend", describeUsage(r.paid)}}
}

func describeUsage(u budget.Usage) string {
	usd := "cost unknown"
	if cost, known := u.Cost(); known {
		usd = cost.String()
	}
	return fmt.Sprintf("%s, %s, %s", count(u.ModelCalls, "model call"), count(u.Tokens(), "token"), usd)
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
	Mean     *float64
	Href     string
	Shade    int  // The background's shade, from 0 for the lowest reward to 4 for the highest.
	Bad      bool // Whether any of the cell's trials had a fault or an error.
	Doubtful bool // Whether any of the cell's trials is a doubtful pass.
	Flagged  bool // Whether any of the cell's other trials has an audit flag.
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
		c.Doubtful = c.Doubtful || o.doubtful
		c.Flagged = c.Flagged || len(o.flags) > 0 && !o.doubtful
	}
	return c
}
