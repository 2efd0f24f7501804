package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	configv1 "github.com/incidentmesh/incidentmesh/gen/incidentmesh/config/v1"
	"github.com/incidentmesh/incidentmesh/internal/egress"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	"github.com/incidentmesh/incidentmesh/internal/host"
	"github.com/incidentmesh/incidentmesh/internal/text"
	"github.com/incidentmesh/incidentmesh/internal/wire"
	"github.com/incidentmesh/incidentmesh/services/ingress/internal/request"
)

const (
	flowCookie   = "incidentmesh-sign-in"
	flowLasts    = 10 * time.Minute
	callbackPath = "/auth/callback"
)

// A flow is a sign-in that has gone to the issuer and not yet come back.
type flow struct {
	State    string `json:"state"`
	Verifier string `json:"verifier"`
	// Page is the fragment of the console's address to return to.
	Page string `json:"page"`
}

// HandleSignIn adds the routes by which a browser gets and drops its pass.
func (g *Gate) HandleSignIn(mux *http.ServeMux) {
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /auth/me": g.whoAmI, "POST /auth/token": g.signInByToken, "POST /auth/sign-out": g.signOut,
		"GET /auth/start": g.startFlow, "GET " + callbackPath: g.finishFlow,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			if err := handle(w, r); err != nil {
				http.Error(w, g.env.Redactor.String(err.Error()), host.HTTPStatus(err))
			}
		})
	}
}

func (g *Gate) whoAmI(w http.ResponseWriter, r *http.Request) error {
	var me struct {
		Name   string   `json:"name"`
		Scopes []string `json:"scopes"`
		OIDC   bool     `json:"oidc"`
	}
	if ctx, err := g.admit(request.Context(r), Read); err == nil {
		me.Name, me.Scopes = cmp.Or(From(ctx).Person, From(ctx).Name), From(ctx).GetScopes()
	}
	me.OIDC = g.signIn != nil
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(me)
}

func (g *Gate) signInByToken(w http.ResponseWriter, r *http.Request) error {
	token := strings.TrimSpace(r.PostFormValue("token"))
	caller, err := g.identify(token)
	if fault.Is(err, fault.Unauthenticated) {
		return fault.New(fault.Unauthenticated, "no caller has this token")
	}
	if err = cmp.Or(err, caller.Require(Read)); err != nil {
		return err
	}
	return g.setSigned(w, passCookie, token, passLasts, pass{Caller: caller.Name})
}

func (g *Gate) signOut(w http.ResponseWriter, _ *http.Request) error {
	g.setCookie(w, passCookie, "", -time.Second)
	return nil
}

func (g *Gate) clientSecret() (string, error) {
	return g.env.Credentials().Read(g.env.Config.GetSignIn().GetClientSecret().GetSecret())
}

func (g *Gate) client(ctx context.Context) (*oauth2.Config, error) {
	if g.signIn == nil {
		return nil, fault.New(fault.NotFound, "the config has no sign_in")
	}
	secret, secretErr := g.clientSecret()
	provider, err := g.signIn.discover(ctx)
	if err = cmp.Or(secretErr, err); err != nil {
		return nil, err
	}
	settings := g.env.Config.GetSignIn()
	return &oauth2.Config{
		ClientID: settings.GetClientId(), ClientSecret: secret, Endpoint: provider.Endpoint(), RedirectURL: g.env.Config.Link(callbackPath),
		Scopes: append([]string{oidc.ScopeOpenID, "email", "profile"}, settings.GetScopes()...),
	}, nil
}

func (g *Gate) startFlow(w http.ResponseWriter, r *http.Request) error {
	client, err := g.client(r.Context())
	if err != nil {
		return err
	}
	f := flow{State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Page: text.Clip(r.FormValue("page"), 1024)}
	if err := g.setSigned(w, flowCookie, client.ClientSecret, flowLasts, f); err != nil {
		return err
	}
	http.Redirect(w, r, client.AuthCodeURL(f.State, oauth2.S256ChallengeOption(f.Verifier), oidc.Nonce(f.State)), http.StatusSeeOther)
	return nil
}

func (g *Gate) finishFlow(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 15*time.Second)
	defer cancel()
	client, err := g.client(ctx)
	if err != nil {
		return err
	}
	var f flow
	if !readSigned(r.Header, flowCookie, &f, func() string { return client.ClientSecret }) || f.State != r.FormValue("state") {
		return fault.New(fault.Unauthenticated, "this sign-in took too long, or did not begin in this browser; open the console again")
	}
	g.setCookie(w, flowCookie, "", -time.Second)
	if problem := r.FormValue("error"); problem != "" {
		return fault.New(fault.Denied, "the issuer refused: %s %s", problem, r.FormValue("error_description"))
	}
	tokens, err := client.Exchange(oidc.ClientContext(ctx, g.signIn.http), r.FormValue("code"), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return fault.New(fault.Unauthenticated, "the issuer gave no token: %v", egress.Explain(err))
	}
	raw, _ := tokens.Extra("id_token").(string)
	identity, err := g.signIn.verify(ctx, raw)
	if err != nil {
		return err
	}
	if identity.Nonce != f.State || !slices.Contains(identity.Audience, client.ClientID) {
		return fault.New(fault.Unauthenticated, "the token is for another sign-in")
	}
	p, err := g.passFor(identity)
	if err == nil {
		err = g.setSigned(w, passCookie, client.ClientSecret, passLasts, p)
	}
	if err == nil {
		w.Header().Set("Location", (&url.URL{Path: "/", Fragment: f.Page}).String())
		w.WriteHeader(http.StatusSeeOther)
	}
	return err
}

// passFor picks, of the callers that list a person, the one with the most rights.
func (g *Gate) passFor(identity *oidc.IDToken) (pass, error) {
	var claims map[string]json.RawMessage
	if err := identity.Claims(&claims); err != nil {
		return pass{}, err
	}
	var groups []string
	if claim := claims[cmp.Or(g.env.Config.GetSignIn().GetGroupsClaim(), "groups")]; json.Unmarshal(claim, &groups) != nil {
		groups = []string{wire.Text(claim)}
	}
	email, users := wire.Text(claims["email"]), []string{identity.Subject}
	if wire.Text(claims["email_verified"]) == "true" {
		users = append(users, email)
	}
	theirs, most := entriesOf(Caller{Caller: &configv1.Caller{Users: users, Groups: groups}}), -1
	p := pass{Person: text.Clip(cmp.Or(wire.Text(claims["name"]), email, identity.Subject), 256)}
	for _, caller := range g.callers {
		rights := len(slices.DeleteFunc([]Scope{Chat, Approve, Admin}, func(scope Scope) bool { return !caller.Has(scope) }))
		for _, entry := range entriesOf(caller) {
			if slices.Contains(theirs, entry) && caller.Has(Read) && rights > most {
				p.Caller, p.Entry, most = caller.Name, entry, rights
			}
		}
	}
	if p.Caller == "" {
		return p, fault.New(fault.Denied, "no caller with the scope read lists you (%s) or a group of yours", strings.Join(users, ", "))
	}
	return p, nil
}
