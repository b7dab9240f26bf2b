package api

import (
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

func loadDocument(t *testing.T, data []byte) *openapi3.T {
	t.Helper()
	doc := must(openapi3.NewLoader().LoadFromData(data))
	if err := doc.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	return doc
}

func sameNames(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	documented, actual = slices.Compact(slices.Sorted(slices.Values(documented))), slices.Compact(slices.Sorted(slices.Values(actual)))
	if !slices.Equal(documented, actual) {
		t.Errorf("%s: the document has %q, and the code %q", what, documented, actual)
	}
}

func TestDocumentListsEveryRouteTypeAndArgument(t *testing.T) {
	doc := loadDocument(t, openAPIDocument)
	sameNames(t, "paths", slices.Collect(maps.Keys(doc.Paths.Map())), slices.Collect(maps.Keys(routes)))
	for path, item := range doc.Paths.Map() {
		rt := routes[path]
		sameNames(t, path+" methods", slices.Collect(maps.Keys(item.Operations())), []string{rt.method})
		for _, op := range item.Operations() {
			var params []string
			for _, p := range op.Parameters {
				if p.Value.In == "query" {
					params = append(params, p.Value.Name)
				}
			}
			sameNames(t, path+" parameters", params, rt.params)
			if open := op.Security != nil; open != (rt.access == public) {
				t.Errorf("%s: the document and the code disagree on the token", path)
			}
		}
	}

	var documented, types []string
	for _, name := range doc.Components.Schemas["Type"].Value.Enum {
		documented = append(documented, name.(string))
	}
	fields := []string{"key", "path", "type", "op", "encoding"}
	for _, info := range crdt.Types() {
		types = append(types, string(info.Type))
		for _, op := range info.Ops {
			for _, arg := range op.Args {
				fields = append(fields, arg.Name)
			}
		}
	}
	sameNames(t, "types", documented, types)
	sameNames(t, "fields of an operation", slices.Collect(maps.Keys(doc.Components.Schemas["Op"].Value.Properties)), fields)
}

// Every schema forbids fields that it does not name, so an undocumented one fails here.
func TestEveryEndpointAnswersAsDocumented(t *testing.T) {
	a := startPeer(t, peerOptions{})
	b := a.invite(node.Writer)
	doc := loadDocument(t, []byte(a.ok("GET /v1/openapi.json", "")))
	router := must(legacy.NewRouter(doc))
	called := map[string]bool{}

	call := func(status int, line, body string) string {
		t.Helper()
		req := a.newRaw(line, body, "Content-Type", "application/json")
		route, _, err := router.FindRoute(req)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		in := &openapi3filter.RequestValidationInput{Request: req, Route: route, Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, ExcludeRequestBody: route.Path == "/v1/import",
		}}
		if err := openapi3filter.ValidateRequest(t.Context(), in); err != nil {
			t.Errorf("%s: %v", line, err)
		}
		resp, text := a.raw(line, body) //nolint:bodyclose // raw does.
		if resp.StatusCode != status {
			t.Fatalf("%s: %d %s", line, resp.StatusCode, text)
		}
		kind := resp.Header.Get("Content-Type")
		out := &openapi3filter.ResponseValidationInput{RequestValidationInput: in, Status: status, Header: resp.Header}
		if kind == jsonLinesType && route.Operation.Responses.Status(status).Value.Content[kind] != nil {
			out.Options = &openapi3filter.Options{ExcludeResponseBody: true} // Checked line by line.
		}
		if err := openapi3filter.ValidateResponse(t.Context(), out.SetBodyBytes([]byte(text))); err != nil {
			t.Errorf("%s: %v", line, err)
		}
		called[route.Path] = true
		return text
	}
	eachLineIs := func(schema, text string) {
		t.Helper()
		if text == "" {
			t.Errorf("no %s to check", schema)
		}
		for line := range strings.Lines(text) {
			var v any
			if err := json.Unmarshal([]byte(line), &v); err != nil {
				t.Fatal(err)
			}
			if err := doc.Components.Schemas[schema].Value.VisitJSON(v); err != nil {
				t.Errorf("%s is no %s: %v", line, schema, err)
			}
		}
	}

	watcher := must(a.Watch(t.Context(), "", ""))
	defer watcher.Close()
	call(200, "POST /v1/txn", txnBody(everyType...))
	for called["/v1/watch"] = false; !called["/v1/watch"]; {
		if data, ok := strings.CutPrefix(must(watcher.lines.ReadString('\n')), "data: "); ok {
			eachLineIs("Event", data)
			called["/v1/watch"] = true
		}
	}
	call(504, "POST /v1/txn", `{"ops":[`+addOne+`],"replicas":2,"timeout":"1ms"}`)
	call(409, "POST /v1/txn", txnBody(`{"key":"colour","type":"flag","op":"enable"}`))
	call(200, "POST /v1/batch", `{"txns":[`+txnBody(addOne)+`,`+txnBody(`{"key":"colour","type":"flag","op":"enable"}`)+`]}`)
	call(200, "GET /v1/value?key=binary", "")
	call(200, "GET /v1/value?key=set&type=set&limit=1&encoding=base64&after=a", "")
	call(200, "GET /v1/value?key=map&path=a&path=b", "")
	call(404, "GET /v1/value?key=missing", "")
	call(200, "GET /v1/has?key=set&value=red", "")
	call(200, "GET /v1/keys", "")
	call(200, "GET /v1/keys?prefix=m&limit=1&value_limit=0", "")
	call(200, "GET /v1/log", "")
	eachLineIs("Value", call(200, "GET /v1/export", ""))
	call(200, "POST /v1/import?replicas=1&timeout=30s", `{"key":"i","type":"counter","value":3}`)
	call(400, "POST /v1/import", "{\"key\":\"i\",\"type\":\"counter\",\"value\":3}\nnonsense")
	call(200, "GET /v1/types", "")
	call(200, "POST /v1/connections", `{"addr":"`+b.node.Addrs()[0]+`"}`)
	call(200, "POST /v1/sync", `{"timeout":"30s"}`)
	call(200, "GET /v1/status", "")
	call(200, "POST /v1/invitations", `{"role":"reader","expires":"7d","uses":2,"no_addrs":true}`)
	call(200, "GET /v1/members", "")
	call(200, "POST /v1/revocations", `{"id":"`+b.node.ID().String()+`"}`)
	call(200, "GET /v1/backup", "")
	eachLineIs("VerifyLine", call(200, "POST /v1/verify", ""))
	var login Login
	if err := json.Unmarshal([]byte(call(200, "POST /v1/logins", "")), &login); err != nil {
		t.Fatal(err)
	}
	call(200, "POST /v1/sessions", `{"code":"`+login.Code+`"}`)
	call(200, "GET /v1/openapi.json", "")
	call(200, "GET /metrics", "")
	call(200, "GET /healthz", "")
	sameNames(t, "endpoints called", slices.Collect(maps.Keys(doc.Paths.Map())), slices.Collect(maps.Keys(called)))
}
