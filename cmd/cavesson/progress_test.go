package main

import (
	"os"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/task/image"
)

func TestImageProgress(t *testing.T) {
	for live, want := range map[bool]string{
		false: "Building a\\x1b[2J, once...\n",
		true: "\r\x1b[KBuilding a\\x1b[2J, once...\n░░░░░░░░░░░░░░░░░░░░ 0/4  Building a\\x1b[2J" +
			"\r\x1b[K█████░░░░░░░░░░░░░░░ 1/4  Building a\\x1b[2J\r\x1b[K",
	} {
		to, err := os.Create(t.TempDir() + "/out")
		if err != nil {
			t.Fatal(err)
		}
		show := imageProgress(to, live || canRedraw(to)) // a file is not a terminal
		for step := range int64(3) {
			show(image.Progress{Name: "a\x1b[2J", Verb: "Building", Done: step, Total: 4, Steps: true, Finished: step == 2})
		}
		if got, err := os.ReadFile(to.Name()); err != nil || to.Close() != nil || string(got) != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}
