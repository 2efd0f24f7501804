package config

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
)

func (f *File) fillDefaults() {
	f.Retention = cmp.Or(f.GetRetention(), durationpb.New(30*24*time.Hour))
	if names := f.AgentNames(); len(names) == 1 {
		f.DefaultAgent = cmp.Or(f.GetDefaultAgent(), names[0])
	}
	for _, agent := range f.GetAgents() {
		agent.Limits = cmp.Or(agent.GetLimits(), &configv1.Limits{})
		agent.Limits.Concurrency = cmp.Or(agent.GetLimits().GetConcurrency(), 32)
		agent.Limits.TurnsPerSessionPerHour = cmp.Or(agent.GetLimits().GetTurnsPerSessionPerHour(), 30)
		agent.Limits.Backlog = cmp.Or(agent.GetLimits().GetBacklog(), 20_000)
		agent.Limits.TurnTimeout = cmp.Or(agent.GetLimits().GetTurnTimeout(), durationpb.New(30*time.Minute))
		if a2a := agent.GetA2A(); a2a != nil && len(a2a.GetPoll()) == 0 {
			for _, seconds := range []time.Duration{1, 2, 4, 5} {
				a2a.Poll = append(a2a.Poll, durationpb.New(seconds*time.Second))
			}
		}
		if agui := agent.GetAgui(); agui != nil {
			agui.IdleTimeout = cmp.Or(agui.GetIdleTimeout(), durationpb.New(300*time.Second))
		}
		fillModelDefaults(agent.GetModel())
		agent.Approvals = cmp.Or(agent.GetApprovals(), &configv1.Approvals{})
		agent.Approvals.ExpireAfter = cmp.Or(agent.GetApprovals().GetExpireAfter(), durationpb.New(time.Hour))
		fillChannelDefaults(agent.GetChannels())
		for _, sink := range agent.GetNotify() {
			if slack := sink.GetSlack(); slack != nil {
				slack.Token = cmp.Or(slack.GetToken(), named("SLACK_TOKEN"))
				slack.ApiBaseUrl = cmp.Or(slack.GetApiBaseUrl(), "https://slack.com/api")
			}
			if solidPing := sink.GetSolidping(); solidPing != nil {
				solidPing.Token = cmp.Or(solidPing.GetToken(), named("SOLIDPING_TOKEN"))
				solidPing.PollsFor = cmp.Or(solidPing.GetPollsFor(), durationpb.New(32*time.Minute))
			}
		}
	}
}

func fillModelDefaults(model *configv1.Model) {
	if model == nil {
		return
	}
	if key := model.GetApiKey(); key != nil {
		model.Credential = &configv1.Model_Auth{Auth: &configv1.Auth{Kind: &configv1.Auth_Bearer{Bearer: key}}}
	}
	model.BaseUrl = cmp.Or(model.GetBaseUrl(), "https://api.openai.com/v1")
	model.MaxSteps, model.MaxTokens = cmp.Or(model.GetMaxSteps(), 20), cmp.Or(model.GetMaxTokens(), 500_000)
	model.ContextTokens, model.MaxToolOutput = cmp.Or(model.GetContextTokens(), 100_000), cmp.Or(model.GetMaxToolOutput(), 32<<10)
	for _, server := range model.GetMcp() {
		server.Timeout = cmp.Or(server.GetTimeout(), durationpb.New(2*time.Minute))
	}
}

func fillChannelDefaults(channels *configv1.Channels) {
	if pd := channels.GetPagerduty(); pd != nil {
		pd.WebhookSecret = cmp.Or(pd.GetWebhookSecret(), named(PagerDutyWebhookSecret))
		pd.From = cmp.Or(pd.GetFrom(), named("PAGERDUTY_FROM_EMAIL"))
		pd.MaxNoteLength = cmp.Or(pd.GetMaxNoteLength(), 25_000)
		if app := pd.GetClientCredentials(); app != nil {
			app.TokenUrl = cmp.Or(app.GetTokenUrl(), "https://identity.pagerduty.com/oauth/token")
		} else {
			pd.Token = cmp.Or(pd.GetToken(), named(PagerDutyToken))
		}
	}
	if alertmanager := channels.GetAlertmanager(); alertmanager != nil {
		alertmanager.Token = cmp.Or(alertmanager.GetToken(), named("ALERTMANAGER_TOKEN"))
	}
	if grafana := channels.GetGrafana(); grafana != nil {
		grafana.SignatureHeader = cmp.Or(grafana.GetSignatureHeader(), "X-Grafana-Alerting-Signature")
		if grafana.GetAuth() == nil {
			grafana.Auth = &configv1.Grafana_WebhookSecret{WebhookSecret: named("GRAFANA_WEBHOOK_SECRET")}
		}
	}
}

func named(secret string) *configv1.Secret { return &configv1.Secret{Secret: secret} }
