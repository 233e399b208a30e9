package merge

import "testing"

func TestSameProgram(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"x = 1\ny = f'{x}'\n", "# It's new.\r\nx = 1  # one\r\n\r\n\r\ny = f'{x}'", true},
		{"Path(__file__).parent / 'p.txt'\n", "Path(__file__).parent / 'p.txt' # a\n", true},
		{"x = 1\n", "x = 2\n", false},
		{"if a:\n  b\n  c\n", "if a:\n  b\nc\n", false},
		{"x = 'a # b'\n", "x = 'a # c'\n", false},
		{"x = '''a\n\nb'''\n", "x = '''a\nb'''\n", false},
		{"x = '''a\n# b\n'''\n", "x = '''a\n# c\n'''\n", false},
		{`x = f"{d["#a"]}"`, `x = f"{d["#b"]}"`, false},
		{"# coding: latin-1\nx = 'é'\n", "x = 'é'\n", false},
		{"# a\rx = 1\n", "# a\rx = 2\n", false},
		{"x = 1 \\\n\n-2\n", "x = 1 \\\n-2\n", false},
		{"open(__file__) # a\n", "open(__file__) # b\n", false},
		{"open('harness.py') # a\n", "open('harness.py') # b\n", false},
	} {
		if got := SameProgram(tree("harness.py", c.a), tree("harness.py", c.b)); got != c.want {
			t.Errorf("%q and %q: got %v", c.a, c.b, got)
		}
	}
	if SameProgram(tree("prompt.txt", "# a\n"), tree("prompt.txt", "# b\n")) {
		t.Error("a prompt's heading was taken for a comment")
	}
}
