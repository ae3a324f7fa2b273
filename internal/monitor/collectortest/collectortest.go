// Package collectortest is an OTLP receiver on loopback, for tests.
package collectortest

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	service "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A Span is one that was received. Its Attributes include its resource's.
type Span struct {
	Name, Kind        string
	Trace, ID, Parent string
	Began, Ended      time.Time
	Failed            bool
	Problem           string
	Attributes        map[string]string
}

// A Collector keeps the spans that it is sent, until the test ends.
type Collector struct {
	service.UnimplementedTraceServiceServer
	URL string

	mu    sync.Mutex
	spans []Span
}

// HTTP starts a Collector for http/protobuf.
func HTTP(t testing.TB) *Collector {
	c, routes := new(Collector), http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
		var request service.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusBadRequest) // The sender may have been killed.
			return
		}
		_, _ = c.Export(r.Context(), &request)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// GRPC starts a Collector for grpc.
func GRPC(t testing.TB) *Collector {
	listener, server := listen(t), grpc.NewServer()
	c := &Collector{URL: "http://" + listener.Addr().String()}
	service.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // It ends when it is stopped.
	t.Cleanup(server.Stop)
	return c
}

// Hanging returns the URL of a collector that is connected to, and then neither reads nor answers.
func Hanging(t testing.TB) string { return "http://" + listen(t).Addr().String() }

// Dead returns the URL of a collector that hangs up on every connection.
func Dead(t testing.TB) string {
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return "http://" + listener.Addr().String()
}

func listen(t testing.TB) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Spans returns those received so far.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Export implements the OTLP trace service.
func (c *Collector) Export(_ context.Context, request *service.ExportTraceServiceRequest) (*service.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, origin := range request.ResourceSpans {
		for _, scope := range origin.ScopeSpans {
			for _, s := range scope.Spans {
				span := Span{
					Name: s.Name, Kind: strings.TrimPrefix(s.Kind.String(), "SPAN_KIND_"),
					Trace: hex.EncodeToString(s.TraceId), ID: hex.EncodeToString(s.SpanId), Parent: hex.EncodeToString(s.ParentSpanId),
					Began: time.Unix(0, int64(s.StartTimeUnixNano)), Ended: time.Unix(0, int64(s.EndTimeUnixNano)),
					Failed: s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR, Problem: s.Status.GetMessage(), Attributes: map[string]string{},
				}
				for _, attribute := range slices.Concat(origin.Resource.GetAttributes(), s.Attributes) {
					span.Attributes[attribute.Key] = text(attribute.Value)
				}
				c.spans = append(c.spans, span)
			}
		}
	}
	return new(service.ExportTraceServiceResponse), nil
}

func text(value *common.AnyValue) string {
	switch v := value.Value.(type) {
	case *common.AnyValue_IntValue:
		return fmt.Sprint(v.IntValue)
	case *common.AnyValue_DoubleValue:
		return fmt.Sprint(v.DoubleValue)
	case *common.AnyValue_BoolValue:
		return fmt.Sprint(v.BoolValue)
	case *common.AnyValue_ArrayValue:
		var items []string
		for _, item := range v.ArrayValue.Values {
			items = append(items, text(item))
		}
		return fmt.Sprint(items)
	}
	return value.GetStringValue()
}
