// Interpreter writes python.wasm, which a release's binary carries, into the folder that it is given. It uses the cache that
// cavesson does.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/harness/build"
	"github.com/cavesson-dev/cavesson/internal/harness/python"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: interpreter FOLDER")
	}
	cache, err := build.DefaultCacheDir()
	if err != nil {
		log.Fatal(err)
	}
	module, _, err := python.Cache{Dir: filepath.Join(cache, "python")}.Interpreter(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(os.Args[1], "python.wasm"), module, 0o644); err != nil {
		log.Fatal(err)
	}
}
