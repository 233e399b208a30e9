package wasm

// The static limits. docs/limits.md gives the reason for each, beside what an ordinary Go guest needs.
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
	maxNesting    = 5_000
	maxStackDepth = 5_000

	// In the units of a tally: one function compiles within about 5 s and 256 MiB.
	maxFuncComplexity   = 400_000
	maxModuleComplexity = 100_000_000
)
