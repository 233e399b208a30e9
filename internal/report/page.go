package report

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"regexp"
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
var files embed.FS

// templates are parsed on first use, since every process in a fence starts this program.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"number": compare.Number, "signed": compare.Signed, "commas": commas[int],
	}).ParseFS(files, "pages/*.html"))
})

// A page is what every page has around its Body.
type page struct {
	Title string
	// Root leads from the page to the report's top.
	Root   string
	Notice string
	Script bool
	Body   any
}

func (r *Report) page(file, layout, title string, body any) error {
	var out bytes.Buffer
	p := page{title, strings.Repeat("../", strings.Count(file, "/")), r.analysis.Notice, layout == "pair", body}
	if err := templates().ExecuteTemplate(&out, layout, p); err != nil {
		return err
	}
	return r.folder.write(file, out.Bytes())
}

// fragment renders a part of a page that is used twice.
func fragment(layout string, data any) (template.HTML, error) {
	var out strings.Builder
	err := templates().ExecuteTemplate(&out, layout, data)
	return template.HTML(out.String()), err // the template has escaped it
}

func (r *Report) asset(name string) error {
	data, err := files.ReadFile("assets/" + name)
	if err != nil {
		return err
	}
	return r.folder.write(name, data)
}

type fact struct{ Name, Value string }

// A pager links to pages at growing distances, so that any is a few steps away and no page lists them all.
type pager struct {
	Label string
	Links []link
}

type link struct {
	Text, Href string
	Current    bool
}

// paginate counts pages from 0.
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

// pagesOf returns how many pages n items take: at least one.
func pagesOf(n, size int) int { return max(1, (n+size-1)/size) }

func onPage[T any](items []T, at, size int) []T {
	return items[min(at*size, len(items)):min((at+1)*size, len(items))]
}

// numbered names a page of a series. The first has no number.
func numbered(stem string, at int) string {
	if at == 0 {
		return stem + ".html"
	}
	return fmt.Sprintf("%s-%d.html", stem, at+1)
}

// localModel matches a model that is named by its file, as some local servers do.
var localModel = regexp.MustCompile(`^[^/]*/([/.~]|[A-Za-z]:[/\\])|\\|/.*/.*\.gguf$`)

// maskPaths returns what hides the models that are paths on the host. Labels, and so verdicts, hold them too.
func maskPaths(r *runfolder.Record) func(string) string {
	var pairs [][2]string
	for _, m := range slices.Concat(r.Models, r.Aliases) {
		if provider, _, _ := strings.Cut(m.Name, "/"); m.Name != "" && (m.Scripted || localModel.MatchString(m.Name)) {
			pairs = append(pairs, [2]string{m.Name, fmt.Sprintf("%s/local-%d", provider, len(pairs)+1)})
		}
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return len(b[0]) - len(a[0]) }) // one may start with another
	var flat []string
	for _, p := range pairs {
		flat = append(flat, p[:]...)
	}
	return strings.NewReplacer(flat...).Replace
}

// name returns a name from the run as a page shows it.
func (r *Report) name(text string) string { return name(r.mask(text)) }

// sentence does the same for a verdict or a warning, which holds names.
func (r *Report) sentence(text string) string { return line(r.mask(text), 1500) }

// line makes others' text fit one line of at most about limit bytes. It keeps both ends.
func line(content string, limit int) string {
	if len(content) > limit {
		content = content[:runeStart(content, limit/2)] + "…" + content[runeStart(content, len(content)-limit/2):]
	}
	return text.EscapeLine(content)
}

func name(text string) string { return line(text, 160) }

func commas[N int | int64](n N) string {
	return humanize.Comma(int64(n))
}

func count[N int | int64](n N, noun string) string {
	return english.Plural(int(n), noun, "")
}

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
