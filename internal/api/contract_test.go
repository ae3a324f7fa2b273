package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"mime"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const published = "../../docs/openapi.json"

var update = flag.Bool("update", false, "write the published document again")

// succeeded has the ids of the operations that a test has seen succeed.
var succeeded sync.Map

func TestMain(m *testing.M) {
	status := m.Run()
	chosen := slices.ContainsFunc([]string{"run", "skip", "list"}, func(name string) bool { return flag.Lookup("test."+name).Value.String() != "" })
	for _, r := range routes() {
		if _, seen := succeeded.Load(r.name); !seen && !chosen {
			status = 1
			fmt.Printf("FAIL: no test has seen %s succeed\n", r.pattern)
		}
	}
	os.Exit(status)
}

// A contract holds exchanges to the document, of which it knows only the bytes.
type contract struct {
	spec *openapi3.T
	// mux finds a request's path in spec.
	mux *http.ServeMux

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

var theContract = sync.OnceValues(func() (*contract, error) {
	data, err := document()
	if err != nil {
		return nil, err
	}
	c := &contract{mux: http.NewServeMux(), compiler: jsonschema.NewCompiler()}
	if c.spec, err = openapi3.NewLoader().LoadFromData(data); err != nil {
		return nil, err
	}
	for path := range c.spec.Paths.Map() {
		c.mux.Handle(path, http.NotFoundHandler())
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	// A client must put up with fields that the document lacks, but a test must not.
	for _, def := range tree.(object)["components"].(object)["schemas"].(object) {
		if def := def.(object); def["properties"] != nil {
			def["additionalProperties"] = false
		}
	}
	c.compiler.AssertFormat()
	return c, c.compiler.AddResource("urn:api", tree)
})

// fits checks JSON against the schema at a place in the document.
func (c *contract) fits(data []byte, place ...string) error {
	pointer := "urn:api#"
	for _, step := range place {
		pointer += "/" + strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(step)
	}
	c.mu.Lock()
	schema, err := c.compiler.Compile(pointer)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// check takes any request that was refused with a problem. One that was accepted must be one that the document allows.
func (c *contract) check(r *http.Request, sent []byte, response *http.Response, got []byte) error {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode >= http.StatusBadRequest {
		var p problem
		if err := json.Unmarshal(got, &p); err != nil || p.Status != response.StatusCode {
			return errors.New("the body is no problem with the response's status")
		}
		return c.fits(got, "components", "responses", "Problem", "content", media, "schema")
	}
	_, path := c.mux.Handler(r)
	item := c.spec.Paths.Value(path)
	if item == nil || item.GetOperation(r.Method) == nil {
		return errors.New("the document lacks the operation")
	}
	op, place := item.GetOperation(r.Method), []string{"paths", path, strings.ToLower(r.Method)}
	if err := c.checkParams(r, &routers.Route{Spec: c.spec, Path: path, PathItem: item, Method: r.Method, Operation: op}); err != nil {
		return err
	}
	if len(sent) > 0 && (op.RequestBody == nil || op.RequestBody.Value.Content[jsonMedia] != nil) {
		if err := c.fits(sent, append(place, "requestBody", "content", jsonMedia, "schema")...); err != nil {
			return fmt.Errorf("request: %w", err)
		}
	}
	described := op.Responses.Status(response.StatusCode)
	if described == nil || described.Value.Content[media] == nil && len(got)+len(described.Value.Content) > 0 {
		return fmt.Errorf("the document lacks status %d with %q", response.StatusCode, media)
	}
	for name := range described.Value.Headers {
		if response.Header.Get(name) == "" {
			return fmt.Errorf("the header %s is missing", name)
		}
	}
	if strings.HasSuffix(media, "json") {
		if err := c.fits(got, append(place, "responses", strconv.Itoa(response.StatusCode), "content", media, "schema")...); err != nil {
			return err
		}
	}
	succeeded.Store(op.OperationID, true)
	return nil
}

func (c *contract) checkParams(r *http.Request, route *routers.Route) error {
	inPath, steps := map[string]string{}, strings.Split(r.URL.Path, "/")
	for i, step := range strings.Split(route.Path, "/") {
		inPath[strings.Trim(step, "{}")] = steps[i]
	}
	for name := range r.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return fmt.Errorf("the document lacks the parameter %s", name)
		}
	}
	return openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{
		Request: r, PathParams: inPath, Route: route,
		Options: &openapi3filter.Options{ExcludeRequestBody: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	})
}

func (c *contract) checkEvent(data []byte) error {
	return c.fits(data, "paths", "/sessions/{session}/events", "get", "responses", "200", "content", streamMedia, "x-data-schema")
}

func TestDocumentIsValidAndPublished(t *testing.T) {
	t.Parallel()
	f := newFleet(t).front()
	served := f.ok("GET /openapi.json", "").body
	must(t, f.contract.spec.Validate(t.Context()))
	if *update {
		must(t, os.WriteFile(published, served, 0o644))
	}
	if file, _ := os.ReadFile(published); !bytes.Equal(file, served) {
		t.Errorf("%s is not what is served; write it again with: go test ./internal/api -run Document -update", published)
	}
}

func TestContractNoticesWhatDiffers(t *testing.T) {
	t.Parallel()
	c, err := theContract()
	must(t, err)
	const good = `{"session":"s","lane":"main","cursor":"1","running":true}`
	for name, x := range map[string]struct {
		target, sent, got string
		status            int
	}{
		"an unknown path":      {"/sessions/s/nudge", "", good, 200},
		"an unknown parameter": {"/sessions/s/steer?soon=true", "", good, 200},
		"a wrong parameter":    {"/sessions/s/steer?lane=a.b", "", good, 200},
		"a wrong request":      {"/sessions/s/steer", `{"text":1}`, good, 200},
		"an unknown status":    {"/sessions/s/steer", "", good, 202},
		"a missing field":      {"/sessions/s/steer", "", `{"session":"s"}`, 200},
		"an unknown field":     {"/sessions/s/steer", "", `{"more":1,` + good[1:], 200},
		"a bare error":         {"/sessions/s/steer", "", `{"status":400}`, 400},
	} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, x.target, nil)
		must(t, err)
		response := &http.Response{StatusCode: x.status, Header: http.Header{"Content-Type": {jsonMedia}}}
		if c.check(r, []byte(x.sent), response, []byte(x.got)) == nil {
			t.Errorf("%s has passed", name)
		}
	}
}
