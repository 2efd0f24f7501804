package config

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/secrets"
)

// The PagerDuty channel's well-known secrets.
const (
	PagerDutyWebhookSecret = "PAGERDUTY_WEBHOOK_SECRET"
	PagerDutyToken         = "PAGERDUTY_TOKEN"
	PagerDutyUserID        = "PAGERDUTY_USER_ID"
	PagerDutyBaseURL       = "PAGERDUTY_API_BASE_URL"
)

// Credentials names the secrets whose values must never be shown. A From
// address is left out: it is kept as a secret, but belongs in incident text.
func (f *File) Credentials() []string {
	names := []string{secrets.AdminToken, secrets.MeshToken}
	// The callback returns no error, so the walk cannot fail.
	_ = protorange.Range(f.ProtoReflect(), func(path protopath.Values) error {
		last := path.Index(-1)
		message, isMessage := last.Value.Interface().(protoreflect.Message)
		if !isMessage {
			return nil
		}
		if agui, ok := message.Interface().(*configv1.Agui); ok {
			names = append(names, agui.GetSystemParameters()...)
		}
		if variable, ok := message.Interface().(*configv1.Variable); ok && variable.GetSecret() != "" {
			names = append(names, variable.GetSecret())
		}
		if secret, ok := message.Interface().(*configv1.Secret); ok && last.Step.FieldDescriptor().Name() != "from" {
			names = append(names, secret.GetSecret())
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// StatedSelfUsers returns the self users that the config or a secret states.
// If infer is true, none is stated and the token's user counts instead.
func StatedSelfUsers(pd *configv1.PagerDuty, store secrets.Store) (ids []string, infer bool, err error) {
	stated := pd.GetSelfUserIds()
	if len(stated.GetIds()) > 0 {
		return stated.GetIds(), false, nil
	}
	id, err := store.Get(SelfUserSecret(pd))
	if err != nil || id == "" {
		return nil, stated == nil && err == nil, err
	}
	return []string{id}, false, nil
}

// SelfUserSecret names the secret that may hold the self user's id.
func SelfUserSecret(pd *configv1.PagerDuty) string {
	return cmp.Or(pd.GetSelfUserIds().GetSecret(), PagerDutyUserID)
}

// PagerDutyCredential names the secret that opens the channel's REST API.
func PagerDutyCredential(pd *configv1.PagerDuty) string {
	return cmp.Or(pd.GetClientCredentials().GetClientSecret(), pd.GetToken()).GetSecret()
}
