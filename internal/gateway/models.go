package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/relay"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
)

// AskModels returns the models that one of a deployment's gateways can use.
func AskModels(ctx context.Context, nc *nats.Conn) ([]catalogue.Model, error) {
	list, err := wire.New(nc).OpenPipe(ctx, wire.ModelsSubject, nil)
	if err != nil {
		return nil, fmt.Errorf("ask for the models: %w", err)
	}
	defer list.Close() //nolint:errcheck // It was only read.
	var models []catalogue.Model
	if err := json.NewDecoder(io.LimitReader(list, relay.MaxResponse)).Decode(&models); err != nil {
		return nil, fmt.Errorf("read the gateway's models: %w; try again", err)
	}
	return models, nil
}

// listModels answers [AskModels], with no models if model cannot name any.
func listModels(model llm.Model) wire.PipeHandler {
	return func(ctx context.Context, _ []byte, list io.Writer) {
		var models []catalogue.Model
		if set, ok := model.(interface {
			Usable(context.Context) []catalogue.Model
		}); ok {
			models = set.Usable(ctx)
		}
		_ = json.NewEncoder(list).Encode(models) // The client reports a list that breaks off.
	}
}
