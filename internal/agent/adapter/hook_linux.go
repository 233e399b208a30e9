package adapter

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/exit"
)

// init runs the hook relay and exits, if the process was started as [HookCommand]. cmd/cavesson/roles.go lists all such roles.
func init() {
	if len(os.Args) != 2 || strings.Join(os.Args, " ") != HookCommand {
		return
	}
	if err := relay(); err != nil {
		fmt.Fprintln(os.Stderr, "the harness's hook failed:", err)
		os.Exit(2)
	}
	exit.Success()
}

// relay posts standard input to the gateway's hook endpoint, and prints the answer. It uses no proxy, and has no timeout or
// retry, because the gateway enforces the time limits.
func relay() error {
	message, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(http.MethodPost, GatewayURL+HookPath, bytes.NewReader(message))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv(EnvToken))
	res, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	answer, err := io.ReadAll(res.Body)
	if err != nil {
		return err
	}
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s", res.Status, answer)
	}
	_, err = os.Stdout.Write(answer)
	return err
}
