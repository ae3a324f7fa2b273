package providers

import "github.com/pinion/pinion/pkg/llm"

// priced returns usage with its cost. A reply that counted nothing has none: that is no proof that it was free.
func (p *provider) priced(id string, usage llm.Usage) llm.Usage {
	if usage.Cost = nil; usage.IsZero() {
		return usage
	}
	if prices := p.describe(id).Prices; prices != nil {
		usage.Cost = new((float64(usage.Input)*prices.Input + float64(usage.Output)*prices.Output +
			float64(usage.CacheRead)*prices.CacheRead + float64(usage.CacheWrite)*prices.CacheWrite) / 1e6)
	}
	return usage
}

func (p *provider) checkPrice(id string) error {
	if p.describe(id).Prices != nil {
		return nil
	}
	return refuse(llm.ErrorBadRequest, "a budget needs a price, and that of %[1]s is unknown; drop the budget, or put the price in the "+
		"config file (on a fleet, llmgateway's), in US dollars for a million tokens: "+
		"models: {%[1]q: {prices: {input: 3, output: 15, cache-read: 0.3, cache-write: 3.75}}}", p.name+"/"+id)
}
