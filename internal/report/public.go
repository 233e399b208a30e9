package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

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
