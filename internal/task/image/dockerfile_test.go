package image

import (
	"archive/tar"
	"io/fs"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cavesson-dev/cavesson/internal/task"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
)

func storeWithBase(t *testing.T, config v1.Config, more ...any) *Store {
	s := newStore(t)
	entries := append(more, "usr/bin/sh=1", "bin->usr/bin", "srv/", tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777})
	s.Replace = map[string]string{"*": layoutOf(t, imagetest.New(t, config, tarOf(t, entries...)))}
	return s
}

func TestCopy(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(outside+"/secret", []byte("kept"), 0o644))
	s := storeWithBase(t, v1.Config{WorkingDir: "/srv", Env: []string{"TO=/env"}}, "out->"+outside)
	files := []string{"a.txt=a", "b.txt=b", "with space=s", "d/x=x", "d/sub/y=y", "d/l->../a.txt", "leak->" + outside + "/secret",
		"skip/no=n", "skip/yes=y", "c.log=c", ".dockerignore=\ufeff# note\r\n*.log\r\nskip\r\n!skip/yes\r\n"}
	for line, want := range map[string]string{
		"COPY a.txt /new":                        "new=a",
		"COPY a.txt new/":                        "srv/new/a.txt=a",
		"COPY a.txt .":                           "srv/a.txt=a",
		"COPY a.txt /bin":                        "usr/bin/a.txt=a",
		"COPY a.txt /bin/sh":                     "usr/bin/sh=a",
		"COPY *.txt *.log /n/":                   "n/a.txt=a|n/b.txt=b",
		"COPY d /n":                              "n/l->../a.txt|n/sub/y=y|n/x=x",
		"COPY d/s* /bin/":                        "usr/bin/y=y",
		"COPY */x /n/":                           "n/x=x",
		"COPY d/l ../../a.txt /n/":               "n/a.txt=a|n/l=a",
		"COPY skip /n":                           "n/yes=y",
		`COPY ["with space", "/n n/"]`:           "n n/with space=s",
		"COPY --chown=1:1 --link a.txt $TO/":     "env/a.txt=a",
		"ARG F=b\nCOPY ${F}.txt ${NO:-/n}":       "n=b",
		"copy a.txt \\\n# note\n /n":             "n=a",
		"COPY a.txt /n\nCOPY b.txt /n":           "n=b",
		"WORKDIR /bin\nWORKDIR w\nCOPY a.txt ./": "usr/bin/w/a.txt=a",
		"COPY a.txt /out/secret":                 outside[1:] + "/secret=a",
		"COPY leak /n":                           "!not among the task's files",
		"COPY c.log /n":                          "!line 2 of the Dockerfile: COPY: \"/c.log\" is not among",
		"COPY a.txt b.txt /n":                    "!end the destination with /",
		"COPY d /bin/sh":                         "!is a file in the image",
		"COPY a.txt":                             "!a source and a destination",
		"COPPY a.txt /":                          "!did you mean COPY?",
		"WORKDIR":                                "!needs an argument",
		"ENV A":                                  "!does not parse",
	} {
		t.Run(line, func(t *testing.T) {
			img, err := s.Get(t.Context(), withFiles(t, task.Image{Dockerfile: "FROM base\n" + line}, files...))
			if text, refused := strings.CutPrefix(want, "!"); refused {
				fails(t, err, text)
				return
			}
			must(t, err)
			same(t, listing(t, img.Layers[0]), strings.Split(want, "|"))
		})
	}
	same(t, listing(t, outside), []string{"secret=kept"})
}

func TestSimpleDockerfile(t *testing.T) {
	s := storeWithBase(t, v1.Config{Env: []string{"PATH=/bin", "A=old"}})
	text := "\ufeff# syntax=docker/dockerfile:1\nARG V=1\nFROM base:${V} AS only\nARG V\nENV A=new B=\"$A and $V\" PATH=/x:$PATH\nENV C two words\n" +
		"LABEL a=b\nEXPOSE 80\nUSER 7\nENTRYPOINT /init now\nCMD [\"x\"]\nCOPY --chmod=4750 a /tmp/\nWORKDIR /app\n"
	want := withFiles(t, task.Image{Dockerfile: strings.ReplaceAll(text, "\n", "\r\n")}, "a=1")
	img, err := s.Get(t.Context(), want)
	must(t, err)
	same(t, []any{img.Env, img.Workdir, img.User, img.Entrypoint},
		[]any{[]string{"A=new", "B=old and 1", "PATH=/x:/bin", "C=two words"}, "/app", "7", []string{"/bin/sh", "-c", "/init now"}})
	same(t, modeAt(t, img, "/tmp/a"), fs.FileMode(0o750))
	same(t, modeAt(t, img, "/tmp"), fs.ModeDir|fs.ModeSticky|0o777)
	same(t, modeAt(t, img, "/bin/sh"), fs.FileMode(0o644))

	digests := map[string]bool{img.Digest: true}
	for _, other := range []*task.Image{withFiles(t, *want, "a=2"), withFiles(t, task.Image{Dockerfile: text + "ENV D=1"}, "a=1"),
		withFiles(t, task.Image{Dockerfile: text, Workdir: "/srv"}, "a=1"), withFiles(t, task.Image{Dockerfile: text}, "a=1")} {
		img, err := s.Get(t.Context(), other)
		must(t, err)
		digests[img.Digest] = true
	}
	same(t, len(digests), 4) // the last differs only in its line ends
}

func TestFilesGoToTheWorkingFolder(t *testing.T) {
	s := storeWithBase(t, v1.Config{})
	want := withFiles(t, task.Image{Ref: "base", Workdir: "/bin"}, "a=1", ".dockerignore=a")
	must(t, os.WriteFile(want.Files+"/unlisted", nil, 0o644))
	img, err := s.Get(t.Context(), want)
	must(t, err)
	same(t, listing(t, img.Layers[0]), []string{"usr/bin/.dockerignore=a", "usr/bin/a=1"})
	for workdir, layers := range map[string]int{"": 1, "/srv": 1, "/new": 2} {
		img, err := s.Get(t.Context(), &task.Image{Ref: "base", Workdir: workdir})
		must(t, err)
		same(t, []any{len(img.Layers), modeAt(t, img, img.Workdir).IsDir()}, []any{layers, true})
	}
}

func TestOnlyABuilderDoesTheRest(t *testing.T) {
	s := storeWithBase(t, v1.Config{})
	for _, line := range []string{"RUN x", "ADD a b", "FROM base", "COPY <<EOF /a\nx\nEOF", "COPY --parents a b", "COPY --chmod=u+x a b"} {
		_, err := s.Get(t.Context(), &task.Image{Dockerfile: "FROM base\n" + line})
		isUnavailable(t, err, "needs a builder")
	}
	_, err := storeWithBase(t, v1.Config{OnBuild: []string{"RUN x"}}).Get(t.Context(), &task.Image{Dockerfile: "FROM base"})
	isUnavailable(t, err, "needs a builder")
}

func TestProgressTellsABaseForBuildsApart(t *testing.T) {
	s := storeWithBase(t, v1.Config{})
	var names []string
	s.Progress = func(p Progress) {
		if p.Finished {
			names = append(names, p.Name)
		}
	}
	_, err := s.Get(t.Context(), &task.Image{Ref: "base"})
	must(t, err)
	_, err = s.Get(t.Context(), &task.Image{Dockerfile: "FROM base\nRUN x"})
	isUnavailable(t, err, "needs a builder")
	same(t, names, []string{names[0], names[0] + " as a base for builds"})
}

func TestBare(t *testing.T) {
	s := newStore(t)
	text := "FROM none.invalid/a AS tools\nCOPY a /tools\nFROM none.invalid/b AS start\nENV A=1\nFROM start\nRUN make\nUSER ada\nEXPOSE 1\n" +
		"COPY --from=tools /tools /\nCOPY a .\nCOPY a /usr/local/bin\n"
	img, ignored, err := s.Bare(t.Context(), withFiles(t, task.Image{Dockerfile: text}, "a=1"))
	must(t, err)
	same(t, ignored, []string{"COPY a /tools", "RUN make", "USER ada", "COPY --from=tools /tools /"})
	same(t, []any{len(img.Layers), img.Env, img.Workdir, img.User}, []any{1, []string{"A=1"}, "/app", ""})
	same(t, listing(t, img.Layers[0]), []string{"app/a=1", "usr/local/bin/a=1"})

	img, ignored, err = s.Bare(t.Context(), withFiles(t, task.Image{Ref: "none.invalid/a", Workdir: "/w"}, "a=1"))
	must(t, err)
	same(t, []any{listing(t, img.Layers[0]), len(ignored), img.Workdir}, []any{[]string{"w/a=1"}, 0, "/w"})
}
