package main

import (
	"crypto/rand"
	"net/http"
	"time"
)

// slowdown returns the median time of the second call over that of the first.
// The two take turns, so that a slow spell of the machine hits both.
func slowdown(small, large func()) float64 {
	var took [2][]float64
	for range 200 {
		for i, call := range []func(){small, large} {
			began := time.Now()
			call()
			took[i] = append(took[i], milliseconds(time.Since(began)))
		}
	}
	return percentile(took[1], 50) / percentile(took[0], 50)
}

func manySessions() (figures []figure) {
	small, large := start(serve, a2aAgent), start(serve, a2aAgent)
	defer small.stop()
	defer large.stop()
	small.recurring.Store(true)
	large.recurring.Store(true)
	small.storm(1000)
	for range 10 {
		large.storm(10_000)
	}
	read := func(path string) func(*stack) { return func(s *stack) { s.call(http.MethodGet, path, nil) } }
	for _, c := range []struct {
		name string
		call func(*stack)
	}{
		{"a webhook", func(s *stack) { s.post("acknowledged", 500) }},
		{"list", read("/v1/sessions")},
		{"list open", read("/v1/sessions?open=true")},
		{"list a service's", read("/v1/sessions?open_on_service=PCHECKO")},
		{"get", read("/v1/sessions/pagerduty:Q7")},
		{"events", read("/v1/sessions/pagerduty:Q7/events")},
		{"recall", read("/v1/sessions/pagerduty:Q997/earlier")},
		{"status", read("/v1/status")},
		{"approvals", read("/v1/approvals")},
		{"dead letters", read("/v1/dead-letters")},
		{"A2A send", func(s *stack) { s.chat("/v1/a2a", sendMessage("SendMessage", rand.Text())) }},
		{"A2A list", func(s *stack) {
			s.chat("/v1/a2a", []byte(`{"jsonrpc":"2.0","id":1,"method":"ListTasks","params":{"includeArtifacts":true}}`))
		}},
		{"AG-UI run", func(s *stack) { s.chat("/v1/agui", run(rand.Text())) }},
	} {
		figures = append(figures, figure{c.name + ", 100,000 against 1,000", slowdown(func() { c.call(small) }, func() { c.call(large) })})
	}
	return figures
}

func longSession() []figure {
	s := start(serve, a2aAgent)
	defer s.stop()
	const long, short = 0, 1000
	inParallel(senders, 5000, func(int) { s.post("acknowledged", long) })
	inParallel(senders, 5*short, func(i int) { s.post("acknowledged", 1+i/5) })
	next := 0
	toShort := func() { next++; s.post("acknowledged", next) }
	return []figure{{"a webhook, 5,000 events against 5", slowdown(toShort, func() { s.post("acknowledged", long) })}}
}
