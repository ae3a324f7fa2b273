package providers

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/pkg/llm"
)

const (
	maxID     = 1024
	imageNote = "[An image is left out here, because this model cannot see images.]"
)

// Only Gemini has the id in its URL. The adapter lets a program name any path below the base, which a gateway's client must not.
var geminiID = regexp.MustCompile(`^(models/|tunedModels/)?\w+([.@-]\w+)*$`)

func (p *provider) accepts(id string) bool {
	if p.api == catalogue.Gemini && !geminiID.MatchString(id) {
		return false
	}
	return len(id) <= maxID && !strings.ContainsFunc(id, unicode.IsControl)
}

// Stream implements [llm.Model] for the provider's own ids.
func (p *provider) Stream(ctx context.Context, req llm.Request, emit func(llm.Delta)) (reply llm.Message, err error) {
	if err := p.check(&req); err != nil {
		return llm.Message{}, err
	}
	var origin string
	if req.APIKey, origin, err = p.key.read(ctx); err != nil {
		return llm.Message{Handle: req.Handle}, p.explainKey(err) // A deferred reply is none the worse for it.
	}
	if req.Handle == "" {
		p.fit(&req)
	}
	reply, err = p.adapter(req.Model).Stream(ctx, req, func(delta llm.Delta) {
		if delta.Usage != nil {
			delta.Usage = new(p.priced(req.Model, *delta.Usage))
		}
		if emit != nil {
			emit(delta)
		}
	})
	reply.Usage = p.priced(req.Model, reply.Usage)
	if refusal, ok := errors.AsType[*llm.Error](err); ok && refusal.Kind == llm.ErrorAuth {
		if origin == "" {
			origin = p.keyCure()
		}
		refusal.Message += " (" + origin + "; " + whoReads + ")"
		reply.ErrorMessage = refusal.Message
	}
	return reply, err
}

func (p *provider) check(req *llm.Request) error {
	// What was deferred is paid for already, and must stay within reach.
	if err := p.checkURL(); err != nil || !req.NeedsPrice || req.Handle != "" {
		return err
	}
	return p.checkPrice(req.Model)
}

// fit takes out of a request what its model is known to refuse. Most requests need not wait for the catalogue.
func (p *provider) fit(req *llm.Request) {
	lacks := func(ability *bool) bool { return ability != nil && !*ability }
	if req.Thinking != "" && req.Thinking != llm.ThinkingOff && lacks(p.describe(req.Model).Reasoning) {
		req.Thinking = llm.ThinkingOff
	}
	if slices.ContainsFunc(req.Messages, hasImage) && lacks(p.describe(req.Model).Images) {
		req.Messages = withoutImages(req.Messages)
	}
	// Only Messages needs a limit. For other APIs, the catalogue's is often less than the model's.
	limit := p.models[req.Model].outputLimit
	if p.api == catalogue.Anthropic {
		limit = p.describe(req.Model).OutputLimit
	}
	if limit != nil && (req.MaxTokens == 0 || int64(req.MaxTokens) > *limit) {
		req.MaxTokens = int(*limit)
	}
}

func hasImage(m llm.Message) bool {
	return slices.ContainsFunc(m.Content, func(b llm.Block) bool { return b.Type == llm.BlockImage })
}

func withoutImages(messages []llm.Message) []llm.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		content := slices.Clone(messages[i].Content)
		for j := range content {
			if content[j].Type == llm.BlockImage {
				content[j] = llm.Text(imageNote)
			}
		}
		messages[i].Content = content
	}
	return messages
}

// whoReads ends advice about the environment. Whoever uses the embedded stack knows of no gateway.
const whoReads = "on a fleet, llmgateway reads it"

func (p *provider) explainKey(err error) error {
	if !errors.Is(err, errNoKey) {
		return err
	}
	cure := p.keyCure()
	if !p.placed && p.name == "openai" {
		cure += ", or " + p.urlVariable + " for a server that needs none"
	}
	return refuse(llm.ErrorAuth, "there is no API key for %s; %s (%s)", p.name, cure, whoReads)
}

// keyCure says how to give the provider a key, and why one that the user may have is not used.
func (p *provider) keyCure() string {
	switch {
	case len(p.key.variables) > 0:
		return "set " + strings.Join(p.key.variables, " or ")
	case len(p.keyVariables) > 0:
		return "a base-url in the config file gets only a key that is named beside it, as in \"key-env: " + p.keyVariables[0] + "\""
	}
	return "give " + p.name + " a key-env, key-file or key-command in the config file"
}
