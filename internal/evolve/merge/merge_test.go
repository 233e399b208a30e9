package merge

import (
	"fmt"
	"go/format"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/base/files"
)

const conflict = "conflict"

func applyTo(name, to, before, after string) string {
	result, ok := Apply(files.Tree{name: []byte(to)}, files.Tree{name: []byte(before)}, files.Tree{name: []byte(after)})
	if !ok {
		return conflict
	}
	return string(result[name])
}

func TestEditsOfOneFile(t *testing.T) {
	const hookA, hookB = "|@harness.on_stop|def f(e):|    a()|", "|@harness.on_stop|def f(e):|    b()|"
	const useRe, useRe2 = "|def a():|    re.x()|", "|def b():|    return f'{re.y()}'|"
	for _, c := range []struct{ about, file, before, to, after, want string }{ // A | ends a line.
		{"insertions at one place", "a.txt", "a|z|", "a|1|x|z|", "a|2|x|z|", "a|1|x|2|x|z|"},
		{"adjacent edits", "a.txt", "a|b|c|d|", "a|B|c|d|", "a|b|C|d|", "a|B|C|d|"},
		{"the same edit and one more", "a.txt", "a|b|c|d|", "a|B|c|d|", "a|B|C|d|", "a|B|C|d|"},
		{"the same insertion", "a.txt", "a|b|", "a|1|b|2|", "a|1|b|", "a|1|b|2|"},
		{"an insertion above an edit", "a.txt", "a|b|c|", "a|B|c|", "a|1|b|c|", "a|1|B|c|"},
		{"two edits of a line", "a.txt", "a|b|c|", "a|1|c|", "a|2|c|", conflict},
		{"an edit of a removed line", "a.txt", "a|b|c|", "a|c|", "a|2|c|", conflict},
		{"the removal of an edited line", "a.txt", "a|b|c|", "a|1|c|", "a|c|", conflict},
		{"an insertion into rewritten lines", "a.txt", "a|b|c|d|", "a|1|d|", "a|b|2|c|d|", conflict},
		{"no final newline", "a.txt", "a", "a|b", "a|c", "a|b|c"},
		{"CRLF", "a.txt", "a|", "\ufeffa\r|b\r|", "a|c|", "\ufeffa\r|b\r|c\r|"},
		{"binary", "a.bin", "\x00|a|", "\x00|a|b|", "c|\x00|a|", conflict},
		{"lines of a long string", "h.py", `P = """|a|b|"""|`, `P = """|A|b|"""|`, `P = """|a|b|c|"""|`, `P = """|A|b|c|"""|`},
		{"two long strings", "h.py", "", `P = """|a|"""|`, `Q = """|a|"""|`, `P = """|a|"""|Q = """|a|"""|`},
		{"one function", "h.py", "def f():|    a|", "def f():|    a|    b|", "def f():|    c|    a|", "def f():|    c|    a|    b|"},
		{"hooks of one name", "h.py", "x|", "x|" + hookA, "x|" + hookB, "x|" + hookA + hookB},
		{"functions of one name", "h.py", "x|", "x|def f(): a|", "x|def f(): b|", conflict},
		{"constants of one name", "h.py", "x|", "x|N = 'a'|", "N = 'b'|x|", conflict},
		{"the same constant", "h.py", "x|", "x|N = 1|a|", "x|N = 1|b|", "x|N = 1|a|b|"},
		{"the same variable", "h.py", "x|", "x|n = 0|a|", "x|n = 0|b|", conflict},
		{"the same Go variable", "m.go", "package p|", "package p|var n int|func a()|", "package p|var n int|func b()|", conflict},
		{"a constant that is gone", "h.py", "N = 1|x|", "x|", "N = 1|x|f(N)|", conflict},
		{"the same import", "h.py", "x|", "import re|x|" + useRe, "import re|x|" + useRe2, "import re|x|" + useRe + useRe2},
		{"an import still in use", "h.py", "import re|x|" + useRe, "import re|x|" + useRe + useRe2, "x|", "import re|x|" + useRe2},
		{"an effect still in use", "h.py", "x|needs('exec')|", "x|needs('exec')|harness.exec()|", "x|", `x|harness.exec()|||harness.needs("exec")|`},
		{
			"the parent's effect", "m.go", "package p|var _ = Needs(EffectModel)|", "package p|",
			"package p|var _ = Needs(EffectModel)|var _ = harness.Ask()|",
			"package p|var _ = harness.Ask()||func init() { harness.Needs(harness.EffectModel) }|",
		},
		{"the parent's import", "h.py", "import os, re|x|", "x|", "import os, re|x|" + useRe, "import re|x|" + useRe},
	} {
		lines := strings.NewReplacer("|", "\n").Replace
		if got := applyTo(c.file, lines(c.to), lines(c.before), lines(c.after)); got != lines(c.want) {
			t.Errorf("%s: got %q, want %q", c.about, got, lines(c.want))
		}
	}
}

func tree(namesAndTexts ...string) files.Tree {
	result := files.Tree{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		result[pair[0]] = []byte(pair[1])
	}
	return result
}

func TestWholeFiles(t *testing.T) {
	for about, c := range map[string]struct{ before, to, after, want files.Tree }{
		"added and removed":   {tree("a", "1"), tree("a", "1", "b", "2"), tree("empty", ""), tree("b", "2", "empty", "")},
		"added alike":         {tree(), tree("a", "1"), tree("a", "1"), tree("a", "1")},
		"added differently":   {tree(), tree("a", "1"), tree("a", "2"), nil},
		"removed and edited":  {tree("a", "1"), tree("a", "2"), tree(), nil},
		"a file and a folder": {tree(), tree("a", "1"), tree("a/b/c", "2"), nil},
	} {
		if got, ok := Apply(c.to, c.before, c.after); ok != (c.want != nil) || got.Digest() != c.want.Digest() {
			t.Errorf("%s: got %q, %v", about, got, ok)
		}
	}
}

func TestDistance(t *testing.T) {
	long := strings.Repeat("x\n", 20)
	for want, other := range map[int]files.Tree{
		0: tree("a", "1\n"+long+"2\n"), 1: tree("a", "1\n"+long+"2"), 2: tree("a", "1\n"+long+"3\n"),
		3: tree("a", "1\n"+long+"2\n", "b", "1\n2\n", "c", "\x00\n\n"), 22: tree(),
	} {
		if got := Distance(tree("a", "1\n"+long+"2\n"), other); got != want {
			t.Errorf("the distance to %q is %d, want %d", other, got, want)
		}
	}
}

// A layout is a way in which a model adds hooks to a harness. Hook n calls the package packages[n%3].
type layout struct {
	file         string
	head         func(imports []string) string
	hook, ending string
}

var packages = []string{"os", "time", "math"}

func pythonHead(imports []string) string {
	head := "\"\"\"A harness.\"\"\"\n\n"
	for _, name := range imports {
		head += "import " + name + "\n"
	}
	if len(imports) > 0 {
		head += "\n"
	}
	return head + "from cavesson import harness\n"
}

func goHead(imports []string) string {
	if len(imports) == 0 {
		return "package main\n\nimport \"example.com/harness\"\n\nvar _ = harness.Name\n"
	}
	return "package main\n\nimport (\n\t\"" + strings.Join(imports, "\"\n\t\"") + "\"\n\n\t\"example.com/harness\"\n)\n\nvar _ = harness.Name\n"
}

const goHook = "\tharness.OnStart(func(s *harness.Start) {\n\t\tif s.Attempt > 0 {\n\t\t\treturn\n\t\t}\n\t\ts.Note(%s.F(%d))\n\t})\n"

var layouts = map[string]layout{
	"Python": {
		"harness.py", pythonHead,
		"\n\n@harness.on_start\ndef hint(start):\n    if start.attempt:\n        return\n\n    %s.f(%d)\n    start.note(\"\"\"\ndone\n\"\"\")\n", "",
	},
	"Python between markers": {"harness.py", pythonHead, "\n\n@harness.on_start\ndef hint(start):\n    %s.f(%d)\n", "\n\n# END\n"},
	"Go at the end":          {"main.go", goHead, "\nfunc init() {\n" + goHook + "}\n", ""},
	"Go above main":          {"main.go", goHead, "\nfunc init() {\n" + goHook + "}\n", "\nfunc main() {}\n"},
	"Go in one init":         {"main.go", func(imports []string) string { return goHead(imports) + "\nfunc init() {\n" }, goHook, "}\n"},
}

func (l layout) hookText(n int) string { return fmt.Sprintf(l.hook, packages[n%3], n) }

func (l layout) source(hooks []int) string {
	var imports []string
	body := ""
	for _, n := range hooks {
		imports = append(imports, packages[n%3])
		body += l.hookText(n)
	}
	slices.Sort(imports)
	return l.head(slices.Compact(imports)) + body + l.ending
}

// check returns what is wrong with a source that should hold just these hooks, in any order.
func (l layout) check(source string, hooks []int) error {
	if formatted, err := format.Source([]byte(source)); l.file == "main.go" && (err != nil || string(formatted) != source) {
		return fmt.Errorf("it is not formatted Go (%w)", err)
	}
	var imports []string
	for _, n := range hooks {
		if strings.Count(source, l.hookText(n)) != 1 {
			return fmt.Errorf("hook %d is not there once and whole", n)
		}
		source = strings.Replace(source, l.hookText(n), "", 1)
		imports = append(imports, packages[n%3])
	}
	slices.Sort(imports)
	got, want := strings.Fields(source), strings.Fields(l.head(slices.Compact(imports))+l.ending)
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		return fmt.Errorf("besides the hooks it holds %q, want %q", got, want)
	}
	return nil
}

func TestAnyPathOfAddingAndRemovingLeavesTheRightHooks(t *testing.T) {
	for name, l := range layouts {
		for seed := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 0))
			var parents [7][]int // Each hook was proposed on top of some of the earlier ones.
			for n := range parents {
				parents[n] = random.Perm(n)[:random.IntN(n+1)]
			}
			var held []int
			source := l.source(nil)
			for range 25 {
				n := random.IntN(len(parents))
				before, after := l.source(parents[n]), l.source(append(slices.Clone(parents[n]), n))
				if i := slices.Index(held, n); i >= 0 {
					held, before, after = slices.Delete(held, i, i+1), after, before
				} else {
					held = append(held, n)
				}
				result := applyTo(l.file, source, before, after)
				if err := l.check(result, held); err != nil {
					t.Fatalf("%s, seed %d: %v\n== to\n%s== before\n%s== after\n%s== result\n%s", name, seed, err, source, before, after, result)
				}
				source = result
			}
		}
	}
}

// BenchmarkApply merges two versions that each edit every fourth line of a file.
func BenchmarkApply(b *testing.B) {
	for _, lines := range []int{100, maxLines} {
		var versions [3]string
		for n := range lines {
			for v := range versions {
				edited := v > 0 && n%4 == v
				versions[v] += fmt.Sprintf("f(%d, %v)\n", n, edited)
			}
		}
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			for b.Loop() {
				if applyTo("harness.py", versions[1], versions[0], versions[2]) == conflict {
					b.Fatal("edits of different lines conflict")
				}
			}
		})
	}
}
