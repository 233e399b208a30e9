package providertest

// traits describe what a model accepts. Each list is a string of words with spaces between them.
type traits struct {
	// formats lists the wire formats in which the model is served.
	formats   string
	maxOutput int64
	// efforts lists the reasoning efforts that the model accepts, if any. defaultEffort applies to a request that sets none.
	efforts, defaultEffort string
	// minCached is the shortest prefix, in tokens, that is cached. If marksCache is true, it must also end in a cache_control.
	minCached  int
	marksCache bool

	// toolsNeedResponses is true if Chat Completions accepts function tools only at the effort "none".
	toolsNeedResponses bool
	// routed is true for a model behind OpenRouter, which ignores parameters that the model does not accept.
	routed bool

	// thinking lists the values of thinking.type that a Claude model takes.
	thinking string
	// bindsThinking is true for the Claude models that think by default, and bind each thinking block to the prompt before it. They
	// also accept system messages in mid-conversation, and accept neither a temperature nor a prefilled reply.
	bindsThinking bool
}

func gpt(efforts, defaultEffort string) traits {
	return traits{
		formats: "openai openai-responses", maxOutput: 128_000, minCached: 1024,
		efforts: efforts, defaultEffort: defaultEffort, toolsNeedResponses: true,
	}
}

func claude(thinking string) traits {
	return traits{
		formats: "anthropic", maxOutput: 128_000, minCached: 512, marksCache: true,
		efforts: "low medium high xhigh max", thinking: thinking, bindsThinking: true,
	}
}

func gemini3(levels string) traits {
	return traits{formats: "gemini", maxOutput: 65_536, minCached: 4096, efforts: levels}
}

// models lists the only models that a server knows, with the figures of LiteLLM 1.115. The older models are included because
// their rules differ.
var models = map[string]traits{
	"gpt-6.3-astra": gpt("low medium high xhigh max", "medium"),
	"gpt-6.2-sol":   gpt("low medium high xhigh max", "medium"),
	"gpt-6.1-terra": gpt("none low medium high xhigh max", "medium"),
	"gpt-6-luna":    gpt("none low medium high xhigh max", "medium"),
	"gpt-5.6":       gpt("none low medium high xhigh", "medium"),
	"gpt-5.5":       gpt("none low medium high xhigh", "none"),
	"gpt-5.4":       gpt("none low medium high xhigh", "none"),
	"gpt-5.4-mini":  gpt("none low medium high xhigh", "none"),
	"gpt-4o":        {formats: "openai openai-responses", maxOutput: 16_384, minCached: 1024},

	"claude-fable-5-2":  claude("adaptive"),
	"claude-opus-5-5":   claude("adaptive"),
	"claude-sonnet-5-5": claude("adaptive between_tools"),
	"claude-haiku-5-5":  claude("adaptive disabled"),
	"claude-haiku-4-5":  {formats: "anthropic", maxOutput: 64_000, minCached: 4096, marksCache: true, thinking: "enabled disabled"},

	"anthropic/claude-sonnet-5.5": {formats: "openai", maxOutput: 128_000, minCached: 512, marksCache: true, routed: true},

	"gemini-3.8-flash":       gemini3("low medium high"),
	"gemini-3.5-flash":       gemini3("minimal low medium high"),
	"gemini-3.1-pro-preview": gemini3("low medium high"),
	"gemini-2.5-flash-lite":  {formats: "gemini", maxOutput: 65_536, minCached: 2048},
}
