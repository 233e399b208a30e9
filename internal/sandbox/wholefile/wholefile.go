// Package wholefile is a program that reads or writes one whole file inside a fence. It runs there as an ordinary command, so it has
// exactly the agent's view and rights, and it needs nothing of the image, not even a shell.
package wholefile

import "strconv"

// Name is the os.Args[0] that makes a binary run the program and exit, before main.
const Name = "cavesson-file"

// These are the program's exit statuses after a failure, whose reason it writes to standard error. They differ from 1 and 2, with
// which Go's runtime exits.
const (
	ExitNotFound = 10
	ExitTooLarge = 11
	// ExitRefused is for any other failure of the file: it is a folder, a pipe or a device, or the system refused.
	ExitRefused = 12
)

const (
	verbRead  = "read"
	verbWrite = "write"
)

// ReadArgs returns the arguments with which the program prints a file of at most limit bytes.
func ReadArgs(path string, limit int) []string { return []string{verbRead, path, strconv.Itoa(limit)} }

// WriteArgs returns the arguments with which the program stores its standard input in a file, and makes the folders that lead to it.
func WriteArgs(path string, executable bool) []string {
	return []string{verbWrite, path, strconv.FormatBool(executable)}
}
