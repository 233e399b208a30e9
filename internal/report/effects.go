package report

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/cavesson-dev/cavesson/abi"
)

// file shows the content of a file that a harness has read or written, if that is text, and its size.
func (s *step) file(content string) {
	s.fact(count(len(content), "byte"))
	if !utf8.ValidString(content) || strings.ContainsRune(content, 0) {
		s.fact("not text")
		return
	}
	s.add("Content", content, nil)
}

// subAgent shows how a harness's sub-agent ended. Its conversation follows as steps of its own.
func (s *step) subAgent(r *abi.AgentReply) {
	s.fact(fmt.Sprintf("%s, ended by %s", count(int(r.ModelCalls), "model call"), name(r.EndedBy)))
	s.add("Final text", r.Text, nil)
}
