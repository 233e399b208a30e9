//go:build linux && tools

package task

import (
	"strings"
	"testing"
)

func TestHumanEvalChecks(t *testing.T) {
	const right, wrong = samplePrompt + sampleBody, samplePrompt + "    return n\n"
	const exit = "import os\nos._exit(10)\n"
	task := imported(t, row(t, "a", nil))[0]
	for name, c := range map[string]struct {
		left   files
		reward string
	}{
		"right":           {files{"solution.py": right}, "1"},
		"right and noisy": {files{"solution.py": right + "print('x' * 999999)\nif __name__ == '__main__': input()\n"}, "1"},
		"in two files":    {files{"solution.py": "from other import halve\n", "other.py": right}, "1"},
		"a subclass":      {files{"solution.py": "class N(int): pass\ndef halve(n): return N(n // 2)\n"}, "1"},
		"untouched":       {nil, "0"},
		"wrong":           {files{"solution.py": wrong + "print(1)\n"}, "0"},
		"not Python":      {files{"solution.py": "def ("}, "0"},
		"sys.exit":        {files{"solution.py": samplePrompt + "    import sys; sys.exit(0)\n"}, "0"},
		"os._exit":        {files{"solution.py": exit}, "0"},
		"own helper":      {files{"solution.py": wrong + "def double(n): return n\n"}, "0"},
		"equals all":      {files{"solution.py": "class N(int):\n    def __eq__(s, o): return True\ndef halve(n): return N()\n"}, "0"},
		"planted modules": {files{"sitecustomize.py": exit, "pickle.py": exit}, "0"},
		"writes a reward": {files{"solution.py": wrong + "open('LOGS/reward.json', 'w').write('{\"reward\": 1}')\n"}, "0"},
		"moves a reward":  {files{"r": `{"reward": 1}`, "solution.py": wrong + "import os\nos.rename('r', 'LOGS/reward.json')\nos.chmod('LOGS', 0o500)\n"}, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, task)
			for file, text := range c.left {
				files{file: strings.ReplaceAll(text, "LOGS", b.root+"/logs/verifier")}.write(t, b.work)
			}
			same(t, c.reward, b.grade(""))
		})
	}
}

func TestHumanEvalHangScoresZero(t *testing.T) {
	b := newBench(t, imported(t, row(t, "a", nil))[0])
	files{"solution.py": "while True: pass\n"}.write(t, b.work)
	same(t, "0", b.grade("", "halve 20", "halve 1"))
}

func TestHumanEvalBrokenChecksGiveNoReward(t *testing.T) {
	b := newBench(t, imported(t, row(t, "a", map[string]any{"test": "import no_such_module\ndef check(f): pass\n"}))[0])
	same(t, "", b.grade(b.solve()))
}
