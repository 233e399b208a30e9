package audit

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScript = 1 << 20
	maxDepth  = 1000 // of the syntax tree; a chain of && or | is as deep as it is long
	maxLayers = 16   // of commands that run commands
	// A call may expand and parse again this many times its own size, which keeps the cost linear.
	budgetFactor = 8
	budgetFloor  = 4096
)

// A shell reads one call as bash would run it, taking every branch once.
type shell struct {
	report   *recorder
	from     origin
	workdir  string
	folder   string // "" when it cannot be known
	previous string // for `cd -`
	pushed   []string
	vars     map[string]string
	programs []string // those to be counted

	depth, layers, budget int
	gaveUp                bool
}

func (s *shell) script(text string) {
	s.grant(text)
	s.parse(text)
}

func (s *shell) grant(text string) { s.budget += budgetFactor*len(text) + budgetFloor }

func (s *shell) spend(text string) bool {
	s.budget -= len(text)
	if s.budget < 0 {
		s.giveUp("it expands too far")
	}
	return s.budget >= 0
}

func (s *shell) giveUp(reason string) {
	if !s.gaveUp {
		s.gaveUp = true
		s.report.unparsed(s.from, reason)
	}
}

// parse reads the statements before an error too, since bash runs them.
func (s *shell) parse(text string) {
	if len(text) > maxScript {
		s.giveUp("it is longer than 1 MiB")
		return
	}
	if !s.spend(text) {
		return
	}
	var stmts []*syntax.Stmt // a here-document is filled in after its statement is yielded
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(strings.ReplaceAll(text, unknown, "${_}"))) {
		if err != nil {
			s.giveUp(err.Error())
		} else {
			stmts = append(stmts, stmt)
		}
	}
	for _, stmt := range stmts {
		s.walk(stmt)
	}
}

// walk does the recursion itself, to count it and to scope the working folder.
func (s *shell) walk(node syntax.Node) {
	if s.depth >= maxDepth {
		s.giveUp("it is nested too deeply")
		return
	}
	s.depth++
	defer func() { s.depth-- }()
	switch n := node.(type) {
	case *syntax.Stmt:
		s.inSubshell(n.Background, func() { s.stmt(n) })
	case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst, *syntax.FuncDecl:
		s.inSubshell(true, func() { s.children(n) })
	case *syntax.BinaryCmd:
		piped := n.Op == syntax.Pipe || n.Op == syntax.PipeAll
		s.inSubshell(piped, func() { s.walk(n.X) })
		s.inSubshell(piped, func() { s.walk(n.Y) })
	default:
		s.children(n)
		s.leaf(n)
	}
}

func (s *shell) children(parent syntax.Node) {
	syntax.Walk(parent, func(n syntax.Node) bool {
		if n != nil && n != parent {
			s.walk(n)
		}
		return n == parent
	})
}

func (s *shell) inSubshell(apart bool, f func()) {
	folder, previous := s.folder, s.previous
	f()
	if apart {
		s.folder, s.previous = folder, previous
	}
}

func (s *shell) leaf(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.Assign:
		if n.Name != nil && n.Value != nil && !n.Append {
			s.vars[n.Name.Value] = s.word(n.Value)
		}
	case *syntax.WordIter:
		delete(s.vars, n.Name.Value)
		s.paths(s.words(n.Items))
	case *syntax.UnaryTest:
		if w, ok := n.X.(*syntax.Word); ok && !oneOf(n.Op.String(), "! -n -z -v -o -R -t") {
			s.path(s.word(w))
		}
	case *syntax.DeclClause:
		s.ran(n.Variant.Value)
	}
}

func (s *shell) stmt(n *syntax.Stmt) {
	var input *syntax.Word
	for _, r := range n.Redirs {
		s.walk(r)
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			input = r.Hdoc
		case syntax.WordHdoc:
			input = r.Word
		case syntax.DplIn, syntax.DplOut:
			if name := s.word(r.Word); strings.Trim(name, "0123456789-") != "" {
				s.strictPath(name)
			}
		default:
			s.strictPath(s.word(r.Word))
		}
	}
	if n.Cmd != nil {
		s.walk(n.Cmd)
	}
	if call, ok := n.Cmd.(*syntax.CallExpr); ok {
		s.run(s.words(call.Args), input)
	}
}
