package fence

import "golang.org/x/net/bpf"

// rule decides one system call. Every path through body ends in a verdict, or
// loads the call's number again and leaves it to later rules.
type rule struct {
	call string
	body []bpf.Instruction
}

// absent makes a call look unimplemented, so that programs use an older one.
func absent(call string) rule { return rule{call, []bpf.Instruction{verdict(missing)}} }

// feign makes a call succeed and do nothing.
func feign(call string) rule { return rule{call, []bpf.Instruction{verdict(pretend)}} }

// refuseIf refuses a call whose argument passes test with any of the values.
func refuseIf(call string, arg uint32, test bpf.JumpTest, values ...uint32) rule {
	return rule{call, choose(arg, test, values, refuse, allow)}
}

// allowOnly refuses a call whose argument is none of the values.
func allowOnly(call string, arg uint32, values ...uint32) rule {
	return rule{call, choose(arg, bpf.JumpEqual, values, allow, refuse)}
}

func choose(arg uint32, test bpf.JumpTest, values []uint32, match, otherwise uint32) []bpf.Instruction {
	body := []bpf.Instruction{low(arg)}
	for i, value := range values {
		body = append(body, bpf.JumpIf{Cond: test, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return append(body, verdict(otherwise), verdict(match))
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

func verdict(action uint32) bpf.Instruction { return bpf.RetConstant{Val: action} }

// low and high load the halves of an argument, on a little-endian machine.
func low(arg uint32) bpf.Instruction { return load(argsOffset + 8*arg) }

func high(arg uint32) bpf.Instruction { return load(argsOffset + 8*arg + 4) }
