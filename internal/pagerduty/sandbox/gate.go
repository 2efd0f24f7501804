package sandbox

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

// object is a JSON answer.
type object map[string]any

// A call is a request that has passed the gate.
type call struct {
	*http.Request
	body []byte
	// user is whom the token acts as, or for a write whom From names. It may be nil.
	user *pagerduty.User
}

// An endpoint runs with the sandbox locked.
type endpoint func(call) (status int, answer object)

func failure(status, code int, message string) (int, object) {
	return status, object{"error": object{"code": code, "message": message, "errors": []string{message}}}
}

// gate does what comes before every endpoint.
func (s *Sandbox) gate(handle endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		status, answer := s.passLocked(w.Header(), call{Request: r, body: body}, handle)
		write(w, status, answer)
	}
}

func write(w http.ResponseWriter, status int, answer object) {
	if answer == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The caller may have gone.
}

func (s *Sandbox) passLocked(header http.Header, c call, handle endpoint) (int, object) {
	authorization := c.Header.Get("Authorization")
	token, isBearer := strings.CutPrefix(authorization, "Bearer ")
	switch {
	case authorization == "Token token="+UserKey, isBearer && token == UserToken:
		c.user = s.userByEmail(BotEmail)
	case authorization == "Token token="+AccountKey, isBearer && s.appTokens[token]:
	default:
		return http.StatusUnauthorized, nil // PagerDuty's 401 has no JSON either.
	}
	if !s.countLocked(header) {
		return failure(http.StatusTooManyRequests, 2020, "Rate Limit Exceeded")
	}
	if c.Header.Get("Accept") != pagerduty.Accept {
		return failure(http.StatusBadRequest, 2001, "The Accept header must ask for version 2")
	}
	if from := c.Header.Get("From"); c.Method != http.MethodGet && c.user == nil {
		if !strings.Contains(from, "@") || strings.ContainsAny(from, " <>") {
			return failure(http.StatusBadRequest, 1028, "You must specify a user's email address in the \"From\" header")
		}
		if c.user = s.userByEmail(from); c.user == nil {
			return failure(http.StatusBadRequest, 1008, "Requester User Not Found")
		}
	}
	return handle(c)
}

func (s *Sandbox) countLocked(header http.Header) (allowed bool) {
	if time.Now().After(s.windowEnd) {
		s.windowEnd, s.requests = time.Now().Add(s.options.RateWindow), 0
	}
	s.requests++
	header.Set("Ratelimit-Limit", strconv.Itoa(s.options.RateLimit))
	header.Set("Ratelimit-Remaining", strconv.Itoa(max(0, s.options.RateLimit-s.requests)))
	header.Set("Ratelimit-Reset", strconv.Itoa(int(math.Ceil(time.Until(s.windowEnd).Seconds()))))
	return s.requests <= s.options.RateLimit
}

func (s *Sandbox) userByEmail(email string) *pagerduty.User {
	for _, user := range s.options.Users {
		if strings.EqualFold(user.Email, email) {
			return &user
		}
	}
	return nil
}

func (s *Sandbox) issueToken(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.PostFormValue("client_id") != ClientID || r.PostFormValue("client_secret") != ClientSecret:
		write(w, http.StatusUnauthorized, object{"error": "invalid_client"})
	case r.PostFormValue("grant_type") != "client_credentials" || !strings.Contains(r.PostFormValue("scope"), "as_account-"):
		write(w, http.StatusBadRequest, object{"error": "invalid_scope"})
	default:
		token := "sandbox-" + rand.Text()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.appTokens[token] = true
		write(w, http.StatusOK, object{"access_token": token, "token_type": "bearer", "expires_in": 86400})
	}
}
