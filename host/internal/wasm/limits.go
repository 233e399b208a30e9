package wasm

// The static limits. docs/reference/limits.md gives the reason for each, beside what an ordinary Go guest needs.
const (
	MaxModuleBytes = 32 << 20
	MaxTableSize   = 200_000 // entries of one table, declared or grown

	maxTypes      = 10_000
	maxValues     = 128 // parameters, or results, of one type
	maxImports    = 256
	maxFuncs      = 100_000
	maxTables     = 16
	maxGlobals    = 1_000
	maxExports    = 10_000
	maxElems      = 10_000
	maxElemItems  = 400_000 // in all segments
	maxData       = 200_000
	maxNameBytes  = 1024
	maxLocals     = 5_000
	maxBodyBytes  = 1 << 20
	maxNesting    = 10_000
	maxStackDepth = 5_000

	// These count units of a tally. At the limit, the worst function compiles within about 10 s and 1 GiB, and one from Go within 300 MiB.
	// A lower limit refuses the code that Go makes of a map literal with a hundred entries.
	maxFuncComplexity   = 2_000_000
	maxModuleComplexity = 100_000_000
)
