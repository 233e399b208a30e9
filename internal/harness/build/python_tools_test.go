//go:build tools

package build

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// onStop returns a harness whose stop hook has these lines, from line 4 on.
func onStop(lines ...string) string {
	return "from cavesson import harness\n@harness.on_stop\ndef hook(stop):\n    " + strings.Join(lines, "\n    ") + "\n"
}

// stopOf loads a harness, and returns what its stop hook prints with this seed.
func stopOf(t *testing.T, path string, limits host.Limits, seed uint64) (host.Result, error) {
	h, err := testBuilder(t).LoadWith(t.Context(), host.Config{Name: "mine", Limits: limits}, path)
	if err != nil {
		return host.Result{}, err
	}
	defer h.Close()
	return must(h.Start(nil)).Call(t.Context(), &abi.Event{Hook: abi.HookStop, Seed: seed, Stop: &abi.Stop{}})
}

func wantPrinted(t *testing.T, path, want string) {
	t.Helper()
	if r, err := stopOf(t, path, host.Limits{}, 1); err != nil || r.Log != want+"\n" {
		t.Errorf("got %q and %v, want %q", r.Log, err, want)
	}
}

func TestAPythonFaultNamesTheHookThePlaceAndTheNextStep(t *testing.T) {
	for _, c := range []struct {
		source       string
		kind         host.FaultKind
		what, advice string
	}{
		{onStop("x = (1"), host.FaultPanic, "init raised SyntaxError at harness.py:4: '(' was never closed", "Python 3.14"},
		{"1/0", host.FaultPanic, "init raised ZeroDivisionError at harness.py:1", "correct that line"},
		{"if 1: pass\n" + strings.Repeat("elif 1: pass\n", 5000), host.FaultPanic, "too complex", "split the longest"},
		{"x = 1", host.FaultPanic, "registers no hook", "@harness.on_start"},
		{"\nwhile True: pass", host.FaultFuel, "init ran out of fuel (200000000 for each call) at harness.py:2", "endless loop"},
		{onStop(`{}["a"]`), host.FaultPanic, "stop raised KeyError at harness.py:4: 'a'", "catch the exception"},
		{onStop("import helper", "helper.fail()"), host.FaultPanic, "stop raised ValueError at helper.py:2", "correct that line"},
		{onStop("import json", "json.loads('{')"), host.FaultPanic, "stop raised JSONDecodeError at harness.py:5", "correct that line"},
		{onStop("import requests"), host.FaultPanic, "at harness.py:4: No module named 'requests'", "pip install --target"},
		{onStop("import fast._core"), host.FaultPanic, "at harness.py:4: No module named 'fast._core'", "native module"},
		{onStop("import ctypes"), host.FaultPanic, "at harness.py:4: No module named 'ctypes'", "needs native code"},
		{onStop("open('/etc/passwd')"), host.FaultPanic, "stop raised WorkspaceError at harness.py:4", "harness.read_file"},
		{onStop("open('fast/none')"), host.FaultPanic, "stop raised FileNotFoundError at harness.py:4", "check its name"},
		{onStop("import os", "os.path.exists('setup.py')"), host.FaultPanic, "at harness.py:5: a harness cannot look at 'setup.py'", "harness.exec"},
		{onStop("import glob", "glob.glob('*.py')"), host.FaultPanic, "stop raised WorkspaceError at harness.py:5", "Path(__file__).parent"},
		{onStop("import pathlib", "pathlib.Path('a').resolve()"), host.FaultPanic, "stop raised WorkspaceError at harness.py:5", "start.workdir"},
		{onStop("pass") + "def before_tool(call): 'Is a before_tool.'", host.FaultPanic, "before_tool (harness.py:5) would never run", "@harness.before_tool"},
		{onStop("import web", "web.get()"), host.FaultPanic, "stop raised OSError at harness.py:5: no answer", "no network"},
		{onStop("import web", "web.wait()"), host.FaultFuel, "at web/données.py:2, called from harness.py:5", "endless loop"},
		{onStop("from fast._stubs import x"), host.FaultPanic, "stop raised ImportError at harness.py:4", "native module"},
		{onStop("raise ExceptionGroup('', [TimeoutError('late')])"), host.FaultPanic, "stop raised TimeoutError at harness.py:4: late", "correct that line"},
		{onStop("raise ValueError('語' * 999)"), host.FaultPanic, "stop raised ValueError at harness.py:4", "correct that line"},
		{onStop("import os", "os.environ['KEY']"), host.FaultPanic, "stop raised KeyError at harness.py:5", "no environment"},
		{"from . import helper", host.FaultPanic, "init raised ImportError at harness.py:1", "`import helper`"},
		{"import harness\nharness.on_stop", host.FaultPanic, "init raised AttributeError at harness.py:2", "from cavesson import harness"},
		{"import test_runner", host.FaultPanic, "init raised ModuleNotFoundError at harness.py:1", "taken for a test"},
		{"x = '\xe9'", host.FaultPanic, "init raised SyntaxError at harness.py:1", "save the file as UTF-8"},
		{"x\x00", host.FaultPanic, "null bytes", "save harness.py as UTF-8"},
		{onStop("open('helper.py', 'w')"), host.FaultPanic, "stop raised PermissionError at harness.py:4", "harness.write_file"},
		{onStop("import socket", "socket.socket()"), host.FaultPanic, "stop raised OSError at harness.py:5", "no network"},
		{onStop("import subprocess", "subprocess.run('ls')"), host.FaultPanic, "at harness.py:5", "harness.exec"},
		{onStop("import threading", "threading.Thread().start()"), host.FaultPanic, "at harness.py:5", "one thread"},
		{onStop("import queue", "queue.Queue().get()"), host.FaultTrap, "at harness.py:5", "one thread"},
		{strings.Replace(onStop("import asyncio", "await asyncio.Future()"), "def", "async def", 1), host.FaultPanic, "at harness.py:5", "remove that wait"},
		{onStop("import pathlib", "pathlib.Path('/app/a').unlink(missing_ok=True)"), host.FaultPanic, "PermissionError at harness.py:5", "no disk"},
		{onStop("raise SystemExit"), host.FaultPanic, "stop exited at harness.py:4", "return instead"},
		{onStop("while True: pass"), host.FaultFuel, "stop ran out of fuel (200000000 for each call) at harness.py:4", "endless loop"},
		{onStop("import re", "re.match('(a*)*b', 'a' * 99)"), host.FaultFuel, "at harness.py:5", "endless loop"},
		{onStop("import time", "time.sleep(1)"), host.FaultLimit, "stop tried to sleep for more than 50ms at harness.py:5", "remove the wait"},
		{onStop("while True: print('x' * 9999)"), host.FaultLimit, "at harness.py:4", "print less"},
		{onStop("hook(stop)"), host.FaultStack, "stop raised RecursionError at harness.py:4", "endless recursion"},
		{onStop("class A:", "    def __repr__(self): return repr([A()])", "repr(A())"), host.FaultStack, "at harness.py:5", "endless recursion"},
		{onStop("global a", "a = []", "while True: a.append(bytes(99999))"), host.FaultMemory, "stop ran out of memory at harness.py:6", "keep less"},
		{onStop("global a", "a = None", "while True: a = [a, bytes(999)]"), host.FaultMemory, "stop ran out of memory at harness.py:6", "keep less"},
	} {
		dir := folder(t, "harness.py", c.source, "helper.py", "def fail():\n    raise ValueError\n",
			"fast/__init__.py", "", "fast/_core.cpython-314-x86_64-linux-gnu.so", "\x7fELF", "fast/_stubs/__init__.pyi", "", "fast/_stubs.abi2.so", "",
			"web-1.dist-info/RECORD", "web/__init__.py,,\r\n", "web/données.py", "def wait():\n    while True: pass",
			"web/__init__.py", "import socket\nfrom .données import wait\ndef get():\n    try: socket.socket()\n    except OSError: raise OSError('no answer')")
		limits := host.Limits{LogBytes: 1 << 20}
		if c.kind == host.FaultFuel {
			limits.Fuel = 2e8
		}
		_, err := stopOf(t, dir, limits, 1)
		fault, _ := errors.AsType[*host.Fault](err)
		if fault == nil || fault.Kind != c.kind || !strings.Contains(err.Error(), c.what) || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%q: got %#v, want %s, %q and %q", c.source, err, c.kind, c.what, c.advice)
		}
	}
}

func TestHonestPythonStaysInsideTheDefaultLimits(t *testing.T) {
	for want, lines := range map[string][]string{
		"1000": {
			"import difflib",
			"old = [f'    value_{i % 700} = compute({i}, limit)' if i % 5 else '' for i in range(5000)]",
			"new = [line + ' # changed' if i % 10 == 1 else line for i, line in enumerate(old)]",
			"print(sum(line[:2] in ('- ', '+ ') for line in difflib.ndiff(old, new)))",
		},
		"500": {
			"import difflib",
			"old = [f'line {i % 1200}' for i in range(5000)]",
			"new = [line if i % 10 else 'other' for i, line in enumerate(old)]",
			"print(sum(line == '+other' for line in difflib.unified_diff(old, new)))",
		},
		"True 60000": {
			"import json",
			"text = json.dumps([{'id': i, 'name': f'item {i}', 'tags': ['a', 'b'], 'score': i / 7, 'ok': True} for i in range(60000)])",
			"print(len(text) > 5e6, len(json.loads(text)))",
		},
		"300": {"import functools", "depth = functools.cache(lambda n: n and 1 + depth(n - 1))", "print(depth(300))"},
		"[1, 2]": {
			"import asyncio",
			"async def both(): return await asyncio.gather(asyncio.sleep(0.001, 1), asyncio.to_thread(len, 'ab'))",
			"print(asyncio.run(both()))",
		},
	} {
		wantPrinted(t, folder(t, "harness.py", onStop(lines...)), want)
	}
}

func TestAPythonFolderHoldsModulesDataAndPackages(t *testing.T) {
	wantPrinted(t, folder(t,
		"harness.py", "\ufeff"+strings.ReplaceAll(onStop(
			"import importlib.metadata, importlib.resources, json, os, pathlib, sys",
			"here = pathlib.Path(__file__).parent",
			"sys.path.insert(0, str(here / 'vendor'))",
			"import helper, pkg.inner",
			"print(helper.NAME, pkg.inner.NAME, importlib.metadata.version('pkg'), importlib.resources.read_text('pkg', 'words.txt'),",
			"    repr((here / 'html/prompt.md').read_text()), json.load(open('config.json')), open('config.json', 'rb').read(1),",
			"    [p.name for p in here.rglob('*.md')], sorted(os.listdir(here)), __import__('html').escape('<'))"), "\n", "\r\n"),
		"helper.py", "NAME = 'é'", "html/prompt.md", "\ufeffone\r\ntwo", "config.json", "\ufeff[1]",
		"vendor/pkg/__init__.py", "", "vendor/pkg/inner.py", "from . import __name__ as NAME", "vendor/pkg/words.txt", "words",
		"vendor/pkg-1.2.dist-info/METADATA", "Name: pkg\nVersion: 1.2\n",
		"test_harness.py", "", "conftest.py", "", "__pycache__/helper.pyc", "", "env/pyvenv.cfg", "",
	), `é pkg 1.2 words 'one\ntwo' [1] b'\xef' ['prompt.md'] ['config.json', 'harness.py', 'helper.py', 'html', 'unique.txt', 'vendor'] &lt;`)

	// None of these means the workspace, or is a hook that lacks its decorator. The byte-order marks overrule any other encoding.
	wantPrinted(t, folder(t, "harness.py", "\ufeff# coding: latin-1\n"+onStop(
		"import glob, mimetypes, pathlib",
		"print(on_stop(), early, glob.glob('data/*'), os.path.exists('data/none'), os.path.exists(__file__ + 'c'), os.path.exists(''),",
		"    pathlib.Path('/app/../x').resolve(), os.path.relpath('a/b', 'a'), mimetypes.guess_type('a.png')[0], open('data/wide').read())",
	)+"import os\nearly = os.path.exists('none')\ndef on_stop(): return 'é'\n"+
		"@(lambda f: f)\n@harness.on_start\ndef on_start(start): pass\n@harness.after_tool\ndef after_tool(result): pass\n"+
		"@harness.tool\ndef on_learn(): pass\n",
		"data/wide", "\xff\xfe\xe9\x00",
	), "é False ['data/wide'] False False False /x b image/png é")

	_, err := stopOf(t, folder(t, "harness.py", onStop("pass"), "string.py", ""), host.Limits{}, 1)
	if err == nil || !strings.Contains(err.Error(), "string.py has the name of a module of the standard library; rename it") {
		t.Errorf("got %v", err)
	}
	wantPrinted(t, filepath.Join(folder(t, "json.py", onStop("import json", "print(json.dumps(__file__))")), "json.py"), `"/harness/json.py"`)
}

func TestPythonRepeatsExactlyAndFollowsTheSeed(t *testing.T) {
	drawn := folder(t, "harness.py", onStop("import random, uuid", "print(random.random(), uuid.uuid4(), hash('a'), id([]), {'x', 'y', 'z'})"))
	first, again, other := must(stopOf(t, drawn, host.Limits{}, 1)), must(stopOf(t, drawn, host.Limits{}, 1)), must(stopOf(t, drawn, host.Limits{}, 2))
	if first.Log != again.Log || first.Fuel != again.Fuel {
		t.Errorf("got %+v, and then %+v", first, again)
	}
	for i, value := range strings.Fields(first.Log)[:2] {
		if value == strings.Fields(other.Log)[i] {
			t.Errorf("two seeds gave %s", value)
		}
	}
	wantPrinted(t, folder(t, "harness.py", "import random\nrandom.seed(42)\n"+onStop("print(random.random())")), "0.6394267984578837")
}

func TestPythonHarnessesShareNoState(t *testing.T) {
	spoiler := must(testBuilder(t).Load(t.Context(), folder(t, "harness.py",
		"import json\njson.mark = 0\n"+onStop("json.mark += 1", "print(json.mark)"))))
	defer spoiler.Close()
	for range 2 {
		instance := must(spoiler.Start(nil))
		for _, want := range []string{"1\n", "2\n"} {
			if r := must(instance.Call(t.Context(), &abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{}})); r.Log != want {
				t.Errorf("got %q, want %q", r.Log, want)
			}
		}
	}
	wantPrinted(t, folder(t, "harness.py", onStop("import json", "print(hasattr(json, 'mark'))")), "False")
	wantPrinted(t, folder(t, "harness.py", "table = list(range(10**6))\n"+onStop("print(sum(table))")), "499999500000")
}

func TestAPythonHarnessHasOneIdentityInBothForms(t *testing.T) {
	b, dir := testBuilder(t), folder(t, "harness.py", onStop("print('here')"))
	h := must(b.Load(t.Context(), dir))
	defer h.Close()
	whole := h.Whole()
	if len(h.Wasm) > 1000 || digest.Bytes(whole) != h.Digest() || h.Toolchain != h.Interpreter.Digest {
		t.Errorf("%d bytes, %s and %s, against %s", len(h.Wasm), h.Digest(), h.Toolchain, digest.Bytes(whole))
	}
	for _, module := range [][]byte{whole, h.Wasm} {
		path := filepath.Join(t.TempDir(), "mine.wasm")
		must(0, os.WriteFile(path, module, 0o644))
		wantPrinted(t, path, "here")
		if got := digest.Bytes(built(t, path)); got != h.Digest() {
			t.Errorf("built again, it has %s", got)
		}
	}
	_, err := b.Build(t.Context(), folder(t, "harness.py", "", "big.bin", strings.Repeat("x", 15<<20)))
	wantRefusal(t, err, "MiB for Python")
}

func TestAPythonHarnessIsTheSameAfterManyOthers(t *testing.T) {
	load := func(source string) *Harness {
		h := must(testBuilder(t).Load(t.Context(), folder(t, "harness.py", source)))
		t.Cleanup(func() { _ = h.Close() })
		return h
	}
	first := load("import os, time\nloaded = time.time(), os.urandom(4)\n" + onStop("print(loaded, time.time(), id([]))"))
	stop := func() host.Result {
		return must(must(first.Start(nil)).Call(t.Context(), &abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{}}))
	}
	before := stop()
	for range 40 { // more than keep their snapshots
		load(onStop("pass"))
	}
	if after := stop(); after.Log != before.Log || after.Fuel != before.Fuel {
		t.Errorf("got %+v, and then %+v", before, after)
	}
}
