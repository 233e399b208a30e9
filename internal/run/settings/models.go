package settings

import (
	"fmt"
	"os"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// AgentChoices lists the values that --agent takes, for use in help text.
var AgentChoices = strings.Join(agent.Names(), ", ") + ", or a recipe's .yaml file"

// Agents holds the flags that choose the agents and set them up.
type Agents struct {
	Name    string
	Names   []string
	Command string
	agent.Options
}

// List returns the settings of the agents.
func (f *Agents) List() List {
	return List{
		{Name: "agent", Value: &f.Name, Default: agent.Builtin.Name, OneOf: "agent", Choices: agent.Names(), Path: AgentPath, SendsSecret: agent.IsRecipe,
			Help: "the `agent`: " + AgentChoices},
		{Name: "agents", Value: &f.Names, OneOf: "agent", Choices: agent.Names(), Path: AgentPath, SendsSecret: agent.IsRecipe,
			Help: "several `agents`, in place of --agent"},
		{Name: "agent-cmd", Value: &f.Command, OneOf: "agent",
			Help: "a shell `line` that starts another agent"},
		{Name: "agent-path", Value: &f.Path, Path: PlainPath, SendsSecret: Always,
			Help: "the `file` that starts claude, codex or gemini, if it is not on PATH"},
		{Name: "agent-settings", Value: &f.Settings, Path: PlainPath, SendsSecret: Always,
			Help: "a `file` of that agent's own settings, copied in without hooks and MCP servers"},
		{Name: "agent-instructions", Value: &f.Instructions,
			Help: "let that agent load the workspace's instruction files, such as CLAUDE.md"},
	}
}

// Models holds the flags that choose the models, and say where they are and what they cost.
type Models struct {
	Name               string
	Names              []string
	BaseURL            string
	prices             string
	providers, aliases []string
}

// List returns the settings of the models.
func (f *Models) List() List {
	return List{
		{Name: "model", Value: &f.Name, OneOf: "model", Path: ModelPath,
			Help: "the `model`: PROVIDER/NAME (openai, openai-responses, anthropic, gemini, openrouter, vllm, ollama, llamacpp) or scripted/FILE"},
		{Name: "models", Value: &f.Names, OneOf: "model", Path: ModelPath,
			Help: "several `models`, in place of --model"},
		{Name: "base-url", Value: &f.BaseURL, SendsSecret: Always,
			Help: "the `URL` of the (first) model's provider, as its own SDK takes it"},
		{Name: "provider", Value: &f.providers, KeepsCommas: true, SendsSecret: Always,
			Help: "another `provider`: 'NAME format=FORMAT url=URL key=VARIABLE header=NAME:VARIABLE', or with only header= a built-in one's headers; repeatable"},
		{Name: "alias", Value: &f.aliases, KeepsCommas: true, Path: ModelPath,
			Help: "`NAME=MODEL`: another model that harnesses may choose; repeatable"},
		{Name: "prices", Value: &f.prices, Path: PlainPath,
			Help: "a `file` of prices, ours or LiteLLM's, which go before the built-in ones"},
	}
}

// Catalog returns the providers and the prices, with those that the flags add.
func (f *Models) Catalog() (c *model.Catalog, err error) {
	c = model.NewCatalog(os.Getenv)
	for _, spec := range f.providers {
		if err := c.Define(spec); err != nil {
			return nil, fmt.Errorf("--provider: %w", err)
		}
	}
	if f.prices != "" {
		if c.Prices, err = price.Load(f.prices); err != nil {
			return nil, fmt.Errorf("--prices: %w", err)
		}
	}
	return c, nil
}

// Resolve returns the models, and the aliases by name. If keyless is set, no API key is required, as the process calls no model.
func (f *Models) Resolve(keyless bool) ([]*model.Model, map[string]*model.Model, error) {
	catalog, err := f.Catalog()
	if err != nil {
		return nil, nil, err
	}
	catalog.Keyless = keyless
	if len(f.Names) == 0 {
		f.Names = []string{f.Name}
	}
	m, err := catalog.Resolve(f.Names[0], f.BaseURL)
	if err != nil {
		return nil, nil, err
	}
	models := []*model.Model{m}
	for _, ref := range f.Names[1:] {
		other, err := catalog.ResolveBeside(m, ref, f.BaseURL)
		if err != nil {
			return nil, nil, err
		}
		models = append(models, other)
	}
	aliases := map[string]*model.Model{}
	for _, alias := range f.aliases {
		name, ref, _ := strings.Cut(alias, "=")
		if name == "" || ref == "" || aliases[name] != nil {
			return nil, nil, fmt.Errorf("--alias %q: write NAME=PROVIDER/MODEL, with each name once", alias)
		}
		if aliases[name], err = catalog.ResolveBeside(m, ref, f.BaseURL); err != nil {
			return nil, nil, fmt.Errorf("--alias %s: %w", name, err)
		}
	}
	for _, alias := range aliases {
		for i, m := range models {
			models[i] = m.CompatibleWith(alias)
		}
	}
	return models, aliases, nil
}
