package agentcheck

import (
	"cmp"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
)

func (s *suite) subAgent() *scenario {
	const errand = "Run the errand."
	sc := &scenario{rules: []rule{{errand, runs("touch by-sub-agent", "touch denied")}}}
	for _, c := range s.drill.Delegate(errand) {
		sc.replies = append(sc.replies, uses(c))
	}
	sc.decide = byCommand(map[string]*abi.BeforeToolDecision{"touch denied": {Deny: new("a-denial")}}, nil)
	sc.checks = []check{{"sub-agents", "a sub-agent's calls are counted, and fire tool hooks only, marked as its own", func(o *outcome) error {
		e, u := o.before("by-sub-agent"), o.Usage
		marked := slices.DeleteFunc(slices.Clone(o.events), func(e *abi.Event) bool { return !e.SubAgent })
		turns := len(o.fired(abi.HookBeforeModel))
		return cmp.Or(
			expect(e.SubAgent && e.Conversation == "sub-1" && len(marked) == 3, "%d events are marked, and its first is in %q", len(marked), e.Conversation),
			expect(o.made("by-sub-agent") && !o.made("denied"), "the decisions were not carried out"),
			expect(u.SubAgentCalls >= 3 && turns == u.ModelCalls-u.SubAgentCalls-u.SideCalls, "%d of %d calls count as its own, and %d as turns", u.SubAgentCalls, u.ModelCalls, turns),
			o.finished(),
		)
	}}}
	return sc
}
