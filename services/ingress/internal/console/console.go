// Package console serves the responder's page. That is a client of the REST API like any
// other, so its files hold no data and need no credential.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/incidentmesh/incidentmesh/services/ingress/internal/access"
)

//go:embed assets
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Handle adds the console's routes.
func Handle(mux *http.ServeMux, gate *access.Gate) {
	mux.HandleFunc("GET /{$}", serveFile("index.html"))
	files, _ := assets.ReadDir("assets") // It is embedded.
	// Each by name, so that the folder hides no agent of that name.
	for _, file := range files {
		mux.HandleFunc("GET /console/"+file.Name(), serveFile(file.Name()))
	}
	mux.Handle("POST /console/markdown", gate.Require(access.Read, http.HandlerFunc(serveMarkdown)))
	gate.HandleSignIn(mux)
}

func serveFile(name string) http.HandlerFunc {
	content, _ := assets.ReadFile("assets/" + name) // It is embedded.
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		maps.Copy(w.Header(), http.Header{
			"Content-Security-Policy": {policy}, "X-Content-Type-Options": {"nosniff"}, "Referrer-Policy": {"same-origin"}, "Cache-Control": {"no-cache"}, "Etag": {tag},
		})
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
