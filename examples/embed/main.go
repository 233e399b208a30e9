// Embed shows the plugin host as a library: it loads a harness and asks it about shell commands.
//
//	cavesson new guard && cavesson build guard -o guard.wasm
//	go run ./examples/embed guard.wasm 'ls' 'rm -rf build'
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: embed HARNESS.wasm COMMAND...")
	}
	if err := ask(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func ask(ctx context.Context, file string, commands []string) error {
	wasm, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	// Load once, and start an instance for each episode.
	module, err := host.Load(ctx, wasm, host.Config{Name: file})
	if err != nil {
		return err
	}
	defer module.Close()
	instance, err := module.Start(nil) // no effects are granted
	if err != nil {
		return err
	}
	defer instance.Close()

	for _, command := range commands {
		call := &abi.ToolCall{Name: "bash", Kind: abi.ToolKindShell, Command: command}
		result, err := instance.Call(ctx, &abi.Event{Hook: abi.HookBeforeTool, BeforeTool: call})
		if err != nil {
			return err
		}
		if d := result.Decision.BeforeTool; d != nil && d.Deny != nil {
			fmt.Printf("%q is denied: %q\n", command, *d.Deny)
		} else {
			fmt.Printf("%q is allowed\n", command)
		}
	}
	return nil
}
