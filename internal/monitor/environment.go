package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// The SDK reads the other OTEL_ variables itself.

// choice returns a variable whose value is a word, in which case does not matter.
func choice(variable string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(variable))) }

// otlpSetting prefers the variable for traces to the one for all signals.
func otlpSetting(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name)), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// wantsTraces is false in an empty environment, where the SDK's default would be to try localhost.
func wantsTraces() (bool, error) {
	exporters, endpoint := choice("OTEL_TRACES_EXPORTER"), otlpSetting("ENDPOINT")
	switch {
	case choice("OTEL_SDK_DISABLED") == "true", exporters == "none", exporters == "" && endpoint == "":
		return false, nil
	case exporters != "" && !slices.Contains(strings.Fields(strings.ReplaceAll(exporters, ",", " ")), "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %.40q; set it to otlp or none", exporters)
	case endpoint == "":
		return true, nil
	}
	// The SDK would fall back on its default. The value is not shown, since it may have a password.
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return false, errors.New("the OTLP endpoint is not a URL; write it as http://HOST:PORT or https://HOST:PORT")
	}
	return true, nil
}

// newExporter connects to nothing yet.
func newExporter() (sdk.SpanExporter, error) {
	// The specification's default endpoint is plain HTTP, and the SDK's is not.
	plain := otlpSetting("ENDPOINT") == "" && otlpSetting("INSECURE") == "" && otlpSetting("CERTIFICATE") == ""
	switch protocol := strings.ToLower(otlpSetting("PROTOCOL")); protocol {
	case "grpc":
		if plain {
			return otlptracegrpc.New(context.Background(), otlptracegrpc.WithInsecure())
		}
		return otlptracegrpc.New(context.Background())
	case "", "http/protobuf":
		if plain {
			return otlptracehttp.New(context.Background(), otlptracehttp.WithInsecure())
		}
		return otlptracehttp.New(context.Background())
	default:
		return nil, fmt.Errorf("the OTLP protocol is %.40q; set it to http/protobuf or grpc", protocol)
	}
}

// sampler decides by the trace's id alone, so processes with the same settings agree without a word
// between them. No trace has a parent elsewhere, so the parent-based samplers are the same as the others.
func sampler() sdk.Sampler {
	switch strings.TrimPrefix(choice("OTEL_TRACES_SAMPLER"), "parentbased_") {
	case "always_off":
		return sdk.NeverSample()
	case "traceidratio":
		if ratio, err := strconv.ParseFloat(choice("OTEL_TRACES_SAMPLER_ARG"), 64); err == nil && ratio >= 0 {
			return sdk.TraceIDRatioBased(ratio)
		}
	}
	return sdk.AlwaysSample() // The SDK complains of a value that it cannot read.
}

func wantsContent() bool {
	return slices.Contains([]string{"true", "span_only", "span_and_event"}, choice("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"))
}
