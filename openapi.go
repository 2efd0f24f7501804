// Package incidentmesh holds the description of the REST API. The Go client is in gen,
// and services of your own use the package worker.
package incidentmesh

import _ "embed"

// OpenAPI is the OpenAPI 2 document of the REST API.
//
//go:embed gen/openapi/incidentmesh.swagger.json
var OpenAPI string
