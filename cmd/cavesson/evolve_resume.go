package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// printHowToResume says how an evolution stands that was interrupted, or else met an error, and gives the command that goes on with it.
func printHowToResume(to io.Writer, standing []string, interrupted bool, args []string) {
	fmt.Fprintln(to, either(interrupted, "Stopping.", "The evolution has stopped."), "What is finished is stored, and will not be paid for again.")
	for _, line := range standing {
		fmt.Fprintln(to, line)
	}
	command := resumeCommand(args)
	fmt.Fprintf(to, "%s, in the same folder and environment%s:\n  %s\n",
		either(interrupted, "To go on", "To go on once the error below is dealt with"),
		either(strings.Contains(command, secret.Mask), ", with each "+secret.Mask+" put back", ""), text.EscapeLine(command))
}

// resumeCommand returns args with --resume, as a line for the shell.
func resumeCommand(args []string) string {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--resume" || strings.HasPrefix(arg, "--resume=") })
	if args[len(args)-1] == "--" { // Nothing after it would be a flag.
		args = args[:len(args)-1]
	}
	var words []string
	for _, arg := range append(args, "--resume") {
		words = append(words, shellWord(withoutSecrets(arg)))
	}
	return strings.Join(words, " ")
}

// urlQuery matches a URL up to its query, in which some providers take a key.
var urlQuery = text.LazyRegexp(`(://[^?\s]*\?)[^,\s]+`)

func withoutSecrets(arg string) string {
	arg = urlQuery().ReplaceAllString(arg, "${1}"+secret.Mask)
	// Redact also writes the home folder as ~, which the shell would not expand inside quotes or after an equals sign.
	if redacted := secrets.Redact(arg); strings.Contains(redacted, secret.Mask) {
		return redacted
	}
	return arg
}

// plainWord matches what needs no quotes as an argument.
var plainWord = text.LazyRegexp(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

func shellWord(arg string) string {
	if plainWord().MatchString(arg) {
		return arg
	}
	quoted, err := syntax.Quote(arg, syntax.LangBash)
	if err != nil { // Only a NUL cannot be quoted, and no argument holds one.
		return strconv.Quote(arg)
	}
	return quoted
}
