package main

import (
	"net/http"
	"time"
)

// commands times what a person waits for, with 1,000 sessions of ten alerts stored.
func commands() (figures []figure) {
	s := start(serve, a2aAgent)
	defer s.stop()
	s.recurring.Store(true)
	s.storm(1000)
	cli := func(args ...string) func() {
		return func() {
			must(s.spawn([]string{"INCIDENTMESH_URL=" + s.url, "INCIDENTMESH_TOKEN=" + token}, "bin/incidentmesh", args...).Wait())
		}
	}
	for _, c := range []struct {
		name string
		call func()
	}{
		{"version", cli("version")},
		{"sessions list", cli("sessions", "list")},
		{"recall", func() { s.call(http.MethodGet, "/v1/sessions/pagerduty:Q997/earlier", nil) }},
		{"the console's page and first list", func() {
			s.call(http.MethodGet, "/", nil)
			s.call(http.MethodGet, "/v1/sessions", nil)
		}},
	} {
		var took []float64
		for range 21 {
			began := time.Now()
			c.call()
			took = append(took, milliseconds(time.Since(began)))
		}
		figures = append(figures, figure{c.name + ", ms", percentile(took, 50)})
	}
	return figures
}
