// Command plaingo holds this project's own lint rules. `make lint` runs it as go vet's -vettool.
package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/unitchecker"
	"golang.org/x/tools/go/types/typeutil"
)

var analyzer = &analysis.Analyzer{Name: "plaingo", Doc: "finds steps that are hidden in cmp.Or or in an if's initialiser", Run: run}

func main() { unitchecker.Main(analyzer) }

func run(pass *analysis.Pass) (any, error) {
	for _, file := range pass.Files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.CallExpr:
				if isOrOfErrors(pass.TypesInfo, node) {
					pass.Reportf(node.Pos(), "cmp.Or runs every step even after one has failed; check each error with if err != nil")
				}
			case *ast.IfStmt:
				if node.Init != nil && !isTested(node.Init, node.Cond) {
					pass.Reportf(node.Pos(), "the condition does not test this statement; put it on a line of its own")
				}
			}
		}
	}
	return nil, nil
}

func isOrOfErrors(info *types.Info, call *ast.CallExpr) bool {
	callee := typeutil.StaticCallee(info, call)
	errorType := types.Universe.Lookup("error").Type().Underlying().(*types.Interface)
	return callee != nil && callee.FullName() == "cmp.Or" && types.Implements(info.TypeOf(call), errorType)
}

// isTested reports whether an if's initialiser is allowed: a declaration or a single-valued assignment, whose result cond uses.
func isTested(init ast.Stmt, cond ast.Expr) bool {
	assign, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assign.Tok != token.DEFINE && (assign.Tok != token.ASSIGN || len(assign.Rhs) > 1) {
		return false
	}
	for node := range ast.Preorder(cond) {
		used, ok := node.(ast.Expr)
		if ok && slices.ContainsFunc(assign.Lhs, func(set ast.Expr) bool { return types.ExprString(set) == types.ExprString(used) }) {
			return true
		}
	}
	return false
}
