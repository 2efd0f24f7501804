// Command limit makes an incident's HTTP exchanges and stores nothing, which no durable
// pipeline can beat.
package main

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

type relay struct {
	upstream, secret string
	client           *http.Client
}

func main() {
	r := relay{os.Getenv("UPSTREAM"), os.Getenv("PAGERDUTY_WEBHOOK_SECRET"), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}
	slots, mux := make(chan struct{}, 256), http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /", func(w http.ResponseWriter, req *http.Request) {
		var webhook struct {
			Event struct{ Data struct{ ID, Title string } }
		}
		body, _ := io.ReadAll(req.Body)
		if !hmac.Equal([]byte(req.Header.Get(pagerduty.SignatureHeader)), []byte(pagerduty.Sign(r.secret, body))) || json.Unmarshal(body, &webhook) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusAccepted)
		slots <- struct{}{}
		go func() {
			r.investigate(webhook.Event.Data.ID, webhook.Event.Data.Title)
			<-slots
		}()
	})
	log.Fatal(http.ListenAndServe(os.Getenv("LISTEN"), mux))
}

func (r relay) investigate(id, title string) {
	var alerts struct{ Alerts json.RawMessage }
	r.call(http.MethodGet, "/incidents/"+id+"/alerts", "", &alerts)
	var answer struct {
		Result struct {
			Task struct {
				Artifacts []struct{ Parts []struct{ Text string } }
			}
		}
	}
	prompt, _ := json.Marshal("Investigate " + id + ": " + title + "\n" + string(alerts.Alerts))
	r.call(http.MethodPost, "/rpc", `{"jsonrpc":"2.0","id":"1","method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":`+string(prompt)+`}]}}}`, &answer)
	note, _ := json.Marshal(answer.Result.Task.Artifacts[0].Parts[0].Text)
	r.call(http.MethodPost, "/incidents/"+id+"/notes", `{"note":{"content":`+string(note)+`}}`, &struct{}{})
}

func (r relay) call(method, path, body string, answer any) {
	req, _ := http.NewRequestWithContext(context.Background(), method, r.upstream+path, strings.NewReader(body))
	got, err := egress.Exchange(r.client, req)
	if err = cmp.Or(err, json.Unmarshal(got.Body, answer)); err != nil {
		log.Fatal(err)
	}
}
