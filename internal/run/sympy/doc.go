// Package sympy has only tests. They play real episodes through the cavesson binary on a real SymPy, with sharing on and off, and
// check that each candidate pays only from its first act. `make bench-sympy` runs them all, and `make test-data` a short one.
package sympy
