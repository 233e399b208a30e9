package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cavesson-dev/cavesson/internal/model"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/model/price"
)

// modelFlags choose the models, and say where they are and what they cost.
type modelFlags struct {
	model, baseURL, prices     string
	models, providers, aliases []string
}

func (f *modelFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.model, "model", "", "the `model`: PROVIDER/NAME (openai, openai-responses, anthropic, gemini, openrouter, vllm, ollama, llamacpp) or scripted/FILE")
	flags.StringSliceVar(&f.models, "models", nil, "several `models`, in place of --model")
	f.registerProviders(flags)
	flags.StringArrayVar(&f.aliases, "alias", nil, "`NAME=MODEL`: another model that harnesses may choose; repeatable")
	f.registerPrices(flags)
}

func (f *modelFlags) registerPrices(flags *pflag.FlagSet) {
	flags.StringVar(&f.prices, "prices", "", "a `file` of prices, ours or LiteLLM's, which go before the built-in ones")
}

func (f *modelFlags) registerProviders(flags *pflag.FlagSet) {
	flags.StringVar(&f.baseURL, "base-url", "", "the `URL` of the (first) model's provider, as its own SDK takes it")
	flags.StringArrayVar(&f.providers, "provider", nil, "another `provider`: 'NAME format=FORMAT url=URL key=VARIABLE header=NAME:VARIABLE', or with only header= a built-in one's headers; repeatable")
}

func (f *modelFlags) catalog() (c *model.Catalog, err error) {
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

func (f *modelFlags) resolve(keyless bool) ([]*model.Model, map[string]*model.Model, error) {
	catalog, err := f.catalog()
	if err != nil {
		return nil, nil, err
	}
	catalog.Keyless = keyless
	if len(f.models) == 0 {
		f.models = []string{f.model}
	}
	m, err := catalog.Resolve(f.models[0], f.baseURL)
	if err != nil {
		return nil, nil, err
	}
	models := []*model.Model{m}
	for _, ref := range f.models[1:] {
		other, err := catalog.Beside(m, ref, f.baseURL)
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
		if aliases[name], err = catalog.Beside(m, ref, f.baseURL); err != nil {
			return nil, nil, fmt.Errorf("--alias %s: %w", name, err)
		}
	}
	for _, alias := range aliases {
		for i, m := range models {
			models[i] = m.Alongside(alias)
		}
	}
	return models, aliases, nil
}

// dollars is a limit on cost.
type dollars budget.USD

func (d *dollars) Type() string   { return "dollars" }
func (d *dollars) String() string { return budget.USD(*d).Decimal() }

func (d *dollars) Set(text string) error {
	usd, err := budget.ParseUSD(text)
	if err == nil && usd == 0 {
		return errors.New("give more than 0, or leave it out for no limit")
	}
	*d = dollars(usd)
	return err
}
