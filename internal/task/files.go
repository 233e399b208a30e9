package task

import (
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// readFiles reads all but task.toml. The order of r.digested is fixed, since runs that exist hold the digests.
func (r *reader) readFiles() (err error) {
	t, steps := r.task, r.stepKeys()
	if steps[0] == "" {
		if t.Steps[0].Instruction, err = r.instruction("instruction.md"); err != nil {
			return err
		}
	} else if r.has("instruction.md") {
		r.noteFile("instruction.md", "is not used: each step has its own")
	}
	environment, err := r.readEnvironment()
	if err != nil {
		return err
	}
	if r.tests, r.solution, err = r.oracleTrees(""); err != nil {
		return err
	}
	r.cover(t.Steps[0].Instruction, environment, r.tests, r.solution)
	for i, key := range steps {
		if err := r.readStep(key, &t.Steps[i], &t.hidden[i]); err != nil {
			return err
		}
	}
	r.noteUnlistedSteps()
	return nil
}

func (r *reader) cover(instruction string, trees ...tree) {
	r.digested = append(r.digested, instruction)
	for _, t := range trees {
		r.digested = append(r.digested, t.manifest.Digest())
	}
}

func (r *reader) oracleTrees(dir string) (tests, solution tree, err error) {
	if tests, err = r.tree(path.Join(dir, "tests"), workspace.Scan); err == nil {
		solution, err = r.tree(path.Join(dir, "solution"), workspace.Scan)
	}
	for _, t := range []tree{tests, solution} {
		for _, e := range t.manifest {
			if path.Base(string(e.Path)) == ".harborignore" {
				r.noteFile(t.name+"/"+string(e.Path), "has no effect: the whole folder is copied")
			}
		}
	}
	return tests, solution, err
}

func (r *reader) readStep(key string, s *Step, h *hidden) error {
	h.tests, h.solution = []tree{r.tests}, r.solution
	if key != "" {
		s.Name = r.stepFolder(s.Name)
		if err := r.readStepFolder(path.Join("steps", s.Name), s, h); err != nil {
			return err
		}
	}
	image, separate := r.task.Image, s.Verifier.Separate
	if separate != nil {
		if err := r.findTestsImage(separate, key, h.tests); err != nil || separate.HoldsTests {
			return err
		}
		image = separate.Image
	}
	if image == nil {
		r.note(r.first(join(key, "verifier.user"), "verifier.user"), noUsers)
	}
	return r.needTestScript(h.tests)
}

// stepFolder finds a name under steps/ in either Unicode form, since some systems decompose the accents in file names.
func (r *reader) stepFolder(name string) string {
	for _, form := range []string{name, norm.NFC.String(name), norm.NFD.String(name)} {
		if r.has("steps/" + form) {
			return form
		}
	}
	return name
}

func (r *reader) readStepFolder(dir string, s *Step, h *hidden) (err error) {
	for _, name := range []string{"steps", dir} {
		if _, err := r.hasFolder(name); err != nil {
			return err
		}
	}
	r.refuseTrajectory(dir)
	if s.Instruction, err = r.instruction(dir + "/instruction.md"); err != nil {
		return err
	}
	files, err := r.tree(dir+"/workdir", workspace.ScanPublic)
	if err != nil {
		return err
	}
	r.noteRepositories(files)
	s.Files, s.Manifest, s.Setup = files.dir(r.task.Dir), files.manifest, files.hasFile("setup.sh")
	if s.Setup {
		if _, err := r.part(files.name + "/setup.sh"); err != nil {
			return err
		}
	}
	tests, solution, err := r.oracleTrees(dir)
	h.tests = append(h.tests, tests)
	if len(solution.manifest) > 0 || len(r.solution.manifest) == 0 {
		h.solution = solution
	}
	r.cover(s.Instruction, files, tests, solution)
	return err
}

func (r *reader) needTestScript(tests []tree) error {
	for _, t := range slices.Backward(tests) {
		if info, err := os.Stat(r.path(t.name + "/test.sh")); err == nil && info.Mode().IsRegular() {
			return nil
		} else if r.has(t.name + "/test.sh") {
			break // and it would hide the task's
		}
	}
	return fmt.Errorf("%s is missing; add a script that writes a number to /logs/verifier/reward.txt", r.path(tests[len(tests)-1].name+"/test.sh"))
}

func (r *reader) noteUnlistedSteps() {
	entries, _ := os.ReadDir(r.path("steps")) // those that are listed have been read
	for _, e := range entries {
		if e.IsDir() && !slices.ContainsFunc(r.task.Steps, func(s Step) bool { return s.Name == e.Name() }) {
			r.noteFile("steps/"+e.Name()+"/", "is not used: no [[steps]] table names it")
		}
	}
}
