package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/compare"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

//go:embed pages assets
var embedded embed.FS

// templates are parsed on first use, because every fence starts this binary again and must not pay for the parsing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"number": compare.Number, "signed": compare.Signed, "commas": commas[int], "count": count[int],
		"ratio": func(v *float64) string { return strconv.FormatFloat(*v, 'f', 2, 64) },
	}).ParseFS(embedded, "pages/*.html"))
})

// A page is the data for a page's template. The fields other than Body fill the header that all pages share.
type page struct {
	Title, Notice string
	Root          string // The relative path from the page to the report's top folder.
	Home          string // The same to the top of the evolution's report that this one is a part of, or else Root.
	Script        bool   // Whether the page's Content-Security-Policy allows scripts.
	Body          any
}

func (r *Report) writePage(file, layout, title string, body any) error {
	var out bytes.Buffer
	p := page{Title: title, Notice: r.analysis.Notice, Root: strings.Repeat("../", strings.Count(file, "/")), Script: layout == "pair", Body: body}
	p.Home = p.Root
	if r.subfolder != "" {
		p.Home += "../"
	}
	if err := templates().ExecuteTemplate(&out, layout, p); err != nil {
		return err
	}
	return r.writeFile(file, out.Bytes())
}

func (r *Report) writeFile(name string, data []byte) error {
	return r.folder.write(path.Join(r.subfolder, name), data)
}

// fragment renders a template to HTML that can go into a page or into a trial's script.
func fragment(layout string, data any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, layout, data)
	return template.HTML(out.String()), err // The template has already escaped the data.
}

func (r *Report) writeAsset(name string) error {
	data, err := embedded.ReadFile("assets/" + name)
	if err != nil {
		return err
	}
	return r.writeFile(name, data)
}

type fact struct{ Name, Value string }

// A pager is a row of links to the pages of a series, at growing distances, so that any page is a few clicks from any other.
type pager struct {
	Label string
	Links []link
}

type link struct {
	Text, Href string
	Current    bool
}

// paginate returns the pager for the page with the index at, counting from 0. It is empty if there is only one page.
func paginate(label string, at, pages int, href func(int) string) (p pager) {
	if pages < 2 {
		return p
	}
	near := []int{0, at, pages - 1}
	for step := 1; step < pages; step *= 10 {
		near = append(near, at-step, at+step, at-3*step, at+3*step)
	}
	slices.Sort(near)
	for _, n := range slices.Compact(near) {
		if n >= 0 && n < pages {
			p.Links = append(p.Links, link{commas(n + 1), href(n), n == at})
		}
	}
	p.Label = label
	return p
}

// pageCount returns how many pages n items take, which is at least one.
func pageCount(n, size int) int { return max(1, (n+size-1)/size) }

// onPage returns the items on the page with the index at.
func onPage[T any](items []T, at, size int) []T {
	return items[min(at*size, len(items)):min((at+1)*size, len(items))]
}

// pageFile returns the file name of page number at, counting from 0, in the series named stem. The first page's name has no number.
func pageFile(stem string, at int) string {
	if at == 0 {
		return stem + ".html"
	}
	return fmt.Sprintf("%s-%d.html", stem, at+1)
}

// localModel matches the name of a model that is a file's path. Some local servers name their models that way.
var localModel = text.LazyRegexp(`^[^/]*/([/.~]|[A-Za-z]:[/\\])|\\|/.*/.*\.gguf$`)

// maskPaths returns a function that hides model names that are host paths. Labels and verdicts need it too, as they can name a model.
func maskPaths(r *runfolder.Record) func(string) string {
	var pairs [][]string
	for _, m := range slices.Concat(r.Models, r.Aliases) {
		if m.Name != "" && (m.Scripted || localModel().MatchString(m.Name)) {
			provider, _, _ := strings.Cut(m.Name, "/")
			pairs = append(pairs, []string{m.Name, fmt.Sprintf("%s/local-%d", provider, len(pairs)+1)})
		}
	}
	// The longest names go first, since one may be a prefix of another.
	slices.SortStableFunc(pairs, func(a, b []string) int { return len(b[0]) - len(a[0]) })
	return strings.NewReplacer(slices.Concat(pairs...)...).Replace
}

// name escapes and shortens a name from the run for display, and hides the host's paths in a public report.
func (r *Report) name(text string) string { return name(r.mask(text)) }

// sentence escapes and shortens a verdict or a warning for display, and hides the host's paths in a public report.
func (r *Report) sentence(text string) string { return oneLine(r.mask(text), 1500) }

// oneLine escapes untrusted text so that it stays on one line, and cuts out the middle if it is longer than limit bytes.
func oneLine(content string, limit int) string {
	if len(content) > limit {
		content = content[:runeStart(content, limit/2)] + "…" + content[runeStart(content, len(content)-limit/2):]
	}
	return text.EscapeLine(content)
}

func name(text string) string { return oneLine(text, 160) }

func commas[N int | int64](n N) string { return humanize.Comma(int64(n)) }

func count[N int | int64](n N, noun string) string { return english.Plural(int(n), noun, "") }

func dollars(usd *budget.USD) string {
	if usd == nil {
		return "unknown"
	}
	return usd.String()
}

func probability(p *float64) string {
	switch {
	case p == nil:
		return "-"
	case *p < 0.001:
		return "<0.001"
	}
	return strconv.FormatFloat(*p, 'f', 3, 64)
}
