package report

import (
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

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
