package wasi

// Module is the name that guests import WASI from.
const Module = "wasi_snapshot_preview1"

// A Func stands in for one function of WASI.
type Func struct {
	// Signature has i for each i32 and I for each i64, and > before the result.
	Signature string
	answer    func(s *State, c call) (errno, error)
}

// Lookup returns the stand-in for a function of WASI's first preview.
func Lookup(name string) (Func, bool) {
	f, ok := functions[name]
	return f, ok
}

func fails(e errno) func(*State, call) (errno, error) {
	return func(*State, call) (errno, error) { return e, nil }
}

var noFile, noSupport, succeeds = fails(errBadFile), fails(errNoSupport), fails(success)

var functions = map[string]Func{
	"args_get":          {"ii>i", succeeds},
	"args_sizes_get":    {"ii>i", (*State).noStrings},
	"environ_get":       {"ii>i", succeeds},
	"environ_sizes_get": {"ii>i", (*State).noStrings},
	"clock_time_get":    {"iIi>i", (*State).clock},
	"random_get":        {"ii>i", (*State).random},
	"fd_write":          {"iiii>i", (*State).write},
	"poll_oneoff":       {"iiii>i", (*State).poll},
	"sched_yield":       {">i", succeeds},
	"proc_exit":         {"i>", (*State).exit},

	"clock_res_get": {"ii>i", noSupport},
	"proc_raise":    {"i>i", noSupport},

	"fd_advise":               {"iIIi>i", noFile},
	"fd_allocate":             {"iII>i", noFile},
	"fd_close":                {"i>i", noFile},
	"fd_datasync":             {"i>i", noFile},
	"fd_fdstat_get":           {"ii>i", noFile},
	"fd_fdstat_set_flags":     {"ii>i", noFile},
	"fd_fdstat_set_rights":    {"iII>i", noFile},
	"fd_filestat_get":         {"ii>i", noFile},
	"fd_filestat_set_size":    {"iI>i", noFile},
	"fd_filestat_set_times":   {"iIIi>i", noFile},
	"fd_pread":                {"iiiIi>i", noFile},
	"fd_prestat_dir_name":     {"iii>i", noFile},
	"fd_prestat_get":          {"ii>i", noFile},
	"fd_pwrite":               {"iiiIi>i", noFile},
	"fd_read":                 {"iiii>i", noFile},
	"fd_readdir":              {"iiiIi>i", noFile},
	"fd_renumber":             {"ii>i", noFile},
	"fd_seek":                 {"iIii>i", noFile},
	"fd_sync":                 {"i>i", noFile},
	"fd_tell":                 {"ii>i", noFile},
	"path_create_directory":   {"iii>i", noFile},
	"path_filestat_get":       {"iiiii>i", noFile},
	"path_filestat_set_times": {"iiiiIIi>i", noFile},
	"path_link":               {"iiiiiii>i", noFile},
	"path_open":               {"iiiiiIIii>i", noFile},
	"path_readlink":           {"iiiiii>i", noFile},
	"path_remove_directory":   {"iii>i", noFile},
	"path_rename":             {"iiiiii>i", noFile},
	"path_symlink":            {"iiiii>i", noFile},
	"path_unlink_file":        {"iii>i", noFile},
	"sock_accept":             {"iii>i", noFile},
	"sock_recv":               {"iiiiii>i", noFile},
	"sock_send":               {"iiiii>i", noFile},
	"sock_shutdown":           {"ii>i", noFile},
}
