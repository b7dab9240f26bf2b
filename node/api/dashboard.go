package api

import (
	_ "embed"
	"net/http"

	"github.com/plaitdb/plait/node/api/ui"
)

const dashboardPath = "/ui/"

var dashboard = ui.Handler(dashboardPath)

func serveDashboard(w http.ResponseWriter, r *http.Request) error {
	dashboard.ServeHTTP(w, r)
	return nil
}

//go:embed openapi.json
var openAPIDocument []byte

func (*server) openAPI(w http.ResponseWriter, _ *request) error {
	return send(w, openAPIDocument)
}
