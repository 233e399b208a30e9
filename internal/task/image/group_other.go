//go:build !linux

package image

import "os/exec"

func runGroup(cmd *exec.Cmd) error { return cmd.Run() }
