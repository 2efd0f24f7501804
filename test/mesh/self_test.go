package mesh_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	ingressv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/ingress/v1"
	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
	"github.com/incidentmesh/incidentmesh/internal/pagerduty/sandbox"
	"github.com/incidentmesh/incidentmesh/internal/redisconn"
	"github.com/incidentmesh/incidentmesh/internal/testkit"
	"github.com/incidentmesh/incidentmesh/test/harness"
)

const fromEmail = "PAGERDUTY_FROM_EMAIL"

// isEcho reports whether an acknowledgement by the actor is skipped.
func isEcho(t *testing.T, m *harness.Mesh, actorType, id string) bool {
	t.Helper()
	actor := &pagerduty.Reference{ID: id, Type: actorType + "_reference"}
	return m.Post(harness.DeliveryBy(t, actor, "acknowledged", sandbox.NewIncident("QACKED"), "")).GetDecision() == "skip"
}

func openRedis(t *testing.T, m *harness.Mesh) redis.UniversalClient {
	client, err := redisconn.Open("", m.Options.RedisURL)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, client.Close()) })
	return client
}

// freshAnswer returns the key of the cached self user and how long it lasts.
func freshAnswer(t *testing.T, client redis.UniversalClient) (string, time.Duration) {
	t.Helper()
	keys := client.Keys(t.Context(), "im:self:*}").Val()
	equal(t, len(keys), 1)
	return keys[0], client.TTL(t.Context(), keys[0]).Val().Round(time.Minute)
}

func TestSelfUserIsInferredFromEachKindOfToken(t *testing.T) {
	t.Parallel()
	// These match the query, and push the exact match to the second page.
	var lookalikes []pagerduty.User
	for i := range 130 {
		lookalikes = append(lookalikes, pagerduty.User{ID: fmt.Sprint("PLIKE", i), Email: fmt.Sprint("ro", i, sandbox.BotEmail)})
	}
	for name, secrets := range map[string]map[string]string{
		"user key":    {config.PagerDutyToken: sandbox.UserKey, fromEmail: "ro1" + sandbox.BotEmail},
		"user token":  {config.PagerDutyToken: "Bearer " + sandbox.UserToken},
		"account key": {config.PagerDutyToken: sandbox.AccountKey, fromEmail: strings.ToUpper(sandbox.BotEmail)},
		"app token":   {config.PagerDutyToken: "Bearer " + sandbox.AppToken, fromEmail: sandbox.BotEmail},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := harness.Start(t, harness.Setup{Secrets: secrets, Sandbox: sandbox.Options{Users: lookalikes}})
			m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
			equal(t, isEcho(t, m, "user", sandbox.BotID), true)
			// An echo starts nothing, but the incident's state follows it.
			equal(t, m.Session("pagerduty:QACKED").GetIncident().GetStatus(), "acknowledged")
			equal(t, isEcho(t, m, "user", "PLIKE1"), false)
			equal(t, isEcho(t, m, "service", sandbox.BotID), false)

			client := openRedis(t, m)
			key, lasts := freshAnswer(t, client)
			equal(t, lasts, time.Hour)
			testkit.Lacks(t, key+client.Get(t.Context(), key).Val(), "sandbox-")
		})
	}
}

func TestStatedSelfUsersComeFirst(t *testing.T) {
	t.Parallel()
	secrets := map[string]string{config.PagerDutyUserID: "PSECRET", "OTHER": "POTHER"}
	for setting, want := range map[string][]string{
		"self_user_ids: [PONE, PTWO]":    {"PONE", "PTWO"},
		"self_user_ids: {secret: OTHER}": {"POTHER"},
		"self_user_ids: {secret: UNSET}": nil,
		"deliver_replies: false":         {"PSECRET"},
	} {
		m := harness.Start(t, harness.Setup{Agent: ownAgent + "channels: {pagerduty: {" + setting + "}}", Secrets: secrets})
		var echoes []string
		for _, id := range []string{"PONE", "PTWO", "POTHER", "PSECRET", sandbox.BotID} {
			if isEcho(t, m, "user", id) {
				echoes = append(echoes, id)
			}
		}
		equal(t, echoes, want)
		equal(t, m.Pager.Count(http.MethodGet, "/users/me"), 0)
		m.Stop()
	}
}

func TestReadOnlyAgentIsToldItsUserWhileRunning(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: ownAgent + everyEvent, Secrets: map[string]string{config.PagerDutyToken: ""}})
	equal(t, isEcho(t, m, "user", "PBOT001"), false)
	// The marker needs no self user, and holds whoever the author is.
	equal(t, m.Send("annotated", sandbox.NewIncident("Q1"), "[incidentmesh:dlv_1]\nA finding").GetDecision(), "skip")
	equal(t, m.Send("annotated", sandbox.NewIncident("Q1"), "What does [incidentmesh:dlv_1] mean?").GetDecision(), "turn")
	m.SetSecret(config.PagerDutyUserID, "PBOT001")
	equal(t, isEcho(t, m, "user", "PBOT001"), true)
}

func TestManyDeliveriesShareOneLookup(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	m := harness.Start(t, harness.Setup{Intercept: func(w http.ResponseWriter, r *http.Request, pagerDuty http.Handler) {
		if r.URL.Path == "/users/me" {
			<-release
		}
		pagerDuty.ServeHTTP(w, r)
	}})
	var taken []*ingressv1.ReceiveResponse
	for i := range 10 {
		taken = append(taken, m.Send("reopened", m.Pager.Open(fmt.Sprint("Q", i)), ""))
	}
	for _, turn := range taken {
		m.Await(turn, "turn_ended")
	}
	posted := m.Pager.Count(http.MethodPost, "/notes")
	close(release)
	equal(t, posted, 0)
	for _, turn := range taken {
		m.Await(turn, "delivered")
	}
	equal(t, m.Pager.Count(http.MethodGet, "/users/me"), 1)
}

func TestNotesAreHeldUntilTheSelfUserIsKnown(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Secrets: map[string]string{config.PagerDutyToken: sandbox.AccountKey}})
	taken := m.Send("triggered", m.Pager.Open("Q1"), "")
	testkit.Contains(t, m.Await(taken, "postponed").GetPostponed().GetReason(), "the note is held", "PAGERDUTY_FROM_EMAIL is not set")
	testkit.Contains(t, m.Output.String(), "names no single user")
	equal(t, m.Pager.Count(http.MethodPost, "/notes"), 0)
	_, lasts := freshAnswer(t, openRedis(t, m))
	equal(t, lasts, 5*time.Minute)

	m.SetSecret(fromEmail, sandbox.BotEmail)
	m.Await(taken, "delivered")
	onlyNote(t, m, "Q1")
}

func TestOutageOfPagerDutyStartsNoEchoLoop(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{Agent: "brief: {}\n" + everyEvent})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")

	// The hour is up, PagerDuty is down, and the mesh has forgotten all that it knew.
	m.Stop()
	client := openRedis(t, m)
	key, _ := freshAnswer(t, client)
	testkit.Must(t, client.Del(t.Context(), key).Err())
	m.Pager.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	m.Run()
	equal(t, isEcho(t, m, "user", sandbox.BotID), true)
	testkit.Eventually(t, "a lookup has failed", func() bool { return m.Pager.Count(http.MethodGet, "/users/me") > 1 })
	// A failure is no answer, and is not cached as one.
	equal(t, client.Exists(t.Context(), key).Val(), 0)
}

func TestClientCredentialsGetTokensAsNeeded(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{
		Agent: `
brief: {}
channels:
  pagerduty:
    deliver_replies: true
    api_base_url: $PAGER
    from: {secret: BOT_EMAIL}
    client_credentials: {client_id: ` + sandbox.ClientID + `, client_secret: {secret: APP}, account: eu.acme, token_url: $PAGER/oauth/token}`,
		Secrets: map[string]string{config.PagerDutyToken: "", config.PagerDutyBaseURL: "", "APP": sandbox.ClientSecret, "BOT_EMAIL": sandbox.BotEmail},
	})
	for i, id := range []string{"Q1", "Q2"} {
		m.Await(m.Send("triggered", m.Pager.Open(id), ""), "delivered")
		testkit.Contains(t, onlyNote(t, m, id), "eu-1")
		equal(t, m.Pager.Count(http.MethodPost, "/oauth/token"), i+1)
		m.Pager.ExpireAppTokens()
	}
}

func TestRenamedTokenIsUsed(t *testing.T) {
	t.Parallel()
	m := harness.Start(t, harness.Setup{
		Agent:   "brief: {}\nchannels: {pagerduty: {deliver_replies: true, token: {secret: EU_TOKEN}}}",
		Secrets: map[string]string{config.PagerDutyToken: "revoked", "EU_TOKEN": sandbox.UserKey + " \r\n"},
	})
	m.Await(m.Send("triggered", m.Pager.Open("Q1"), ""), "delivered")
	onlyNote(t, m, "Q1")
}
