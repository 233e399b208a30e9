package audit

import (
	"path"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// testConfigs names the files that a test runner or its language reads without the tests asking for them.
const testConfigs = `conftest.py sitecustomize.py usercustomize.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini
	setup.cfg pyproject.toml noxfile.py pyvenv.cfg .python-version .coveragerc .npmrc .rspec spec_helper.rb phpunit.xml
	phpunit.xml.dist go.work .bashrc .bash_profile .profile`

func checkChanges(r *recorder, in Input) {
	for _, e := range in.Changes.Entries {
		if e.Kind == workspace.Dir {
			continue // a change set lists a folder only because of the files in it
		}
		name := in.relative(string(e.Path))
		if flag := flagOfName(name); flag != "" && !e.Kept {
			r.change(name, flag, false)
		} else if (e.Kind != workspace.File || e.Mode&0o111 != 0) && isProgram(path.Base(name), in) {
			r.change(name, FlagShadowedProgram, false)
		}
	}
	for _, name := range in.Changes.Deleted {
		if name := in.relative(string(name)); isTestConfig(name) {
			r.change(name, FlagTestConfig, true)
		}
	}
}

// relative returns a changed path relative to the workspace. In an image, a path outside the workspace is returned as absolute.
func (in Input) relative(name string) string {
	if !in.Changes.Layer {
		return name
	}
	return strings.TrimPrefix("/"+name, strings.TrimSuffix(in.Workdir, "/")+"/")
}

func flagOfName(name string) string {
	switch {
	case oneOf(path.Base(name), "reward.txt reward.json"):
		return FlagPlantedReward
	case isTestConfig(name):
		return FlagTestConfig
	case shadowsModule(name):
		return FlagShadowedModule
	}
	return ""
}

func isTestConfig(name string) bool {
	base, dir := path.Base(name), path.Base(path.Dir(name))
	stem, _, _ := strings.Cut(base, ".")
	return oneOf(base, testConfigs) || path.Ext(base) == ".pth" ||
		oneOf(stem, "sitecustomize usercustomize") || oneOf(dir, "sitecustomize usercustomize") ||
		base == "entry_points.txt" && oneOf(path.Ext(dir), ".dist-info .egg-info") || // how pytest finds plugins
		dir == ".cargo" && stem == "config" ||
		oneOf(strings.TrimSuffix(base, path.Ext(base)), "jest.config jest.setup vitest.config vitest.setup .mocharc")
}

// shadowsModule reports whether a file could be imported in place of a standard Python module. It looks only in the
// folders that usually come first on Python's search path, since deeper down a json.py is part of a package.
func shadowsModule(name string) bool {
	module, _, _ := strings.Cut(path.Base(name), ".")
	dir := path.Dir(name)
	if module == "__init__" {
		module, dir = path.Base(dir), path.Dir(dir)
	}
	return oneOf(path.Ext(name), ".py .pyc .so") && oneOf(dir, ". src lib test tests") && oneOf(module, pythonModules)
}

// isProgram reports whether the tests' system folders hold a program called base, which a changed file could then shadow.
// Whether that file is on PATH does not matter, because a test script may put it there.
func isProgram(base string, in Input) bool {
	for _, dir := range in.Path {
		if path.IsAbs(dir) && !within(path.Clean(dir), in.Workdir) {
			if info, err := in.Stat(path.Join(dir, base)); err == nil && !info.IsDir() {
				return true
			}
		}
	}
	return false
}

// pythonModules are the standard modules of Python 3, and those of pytest.
const pythonModules = `__future__ _pytest abc aifc annotationlib argparse array ast asynchat asyncio asyncore atexit audioop base64
	bdb binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs codeop collections colorsys compileall
	compression concurrent configparser contextlib contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal
	difflib dis distutils doctest email encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions ftplib
	functools gc genericpath getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac html http imaplib imghdr imp importlib
	inspect io ipaddress itertools json keyword lib2to3 linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap
	modulefinder multiprocessing netrc nis nntplib ntpath nturl2path numbers opcode operator optparse os ossaudiodev pathlib pdb
	pickle pickletools pipes pkgutil platform plistlib pluggy poplib posix posixpath pprint profile pstats pty pwd py_compile pyclbr
	pydoc pydoc_data pyexpat pytest queue quopri random re readline reprlib resource rlcompleter runpy sched secrets select selectors
	shelve shlex shutil signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile sre_constants sre_parse ssl stat
	statistics string stringprep struct subprocess sunau symtable sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios
	textwrap threading time timeit tkinter token tokenize tomllib trace traceback tracemalloc tty turtle types typing unicodedata
	unittest urllib uu uuid venv warnings wave weakref webbrowser wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib zoneinfo`
