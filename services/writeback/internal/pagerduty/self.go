package pagerduty

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/incidentmesh/incidentmesh/internal/config"
	"github.com/incidentmesh/incidentmesh/internal/fault"
	pd "github.com/incidentmesh/incidentmesh/internal/pagerduty"
)

const (
	resolvedFor   = time.Hour
	unresolvedFor = 5 * time.Minute
	// The last good answer outlives the fresh one, to bridge an outage of PagerDuty.
	lastKnownFor = 30 * 24 * time.Hour
	// The pause after a background lookup, so that a failing one is not hammered.
	refreshPause = 2 * time.Second
)

// selfUser finds the user that the channel's token acts as.
type selfUser struct {
	client  *client
	cache   redis.UniversalClient
	logger  *slog.Logger
	lookups singleflight.Group
	// Asks keepFresh for a lookup.
	stale chan struct{}
}

// An identity is the answer of a lookup: a user, or why there is none.
type identity struct {
	ID      string `json:"id,omitempty"`
	Name    string `json:"name,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// known returns the self users without asking PagerDuty.
func (s *selfUser) known(ctx context.Context) ([]string, error) {
	stated, infer, err := config.StatedSelfUsers(s.client.config, s.client.credentials.Secrets)
	if !infer {
		return stated, err
	}
	key, err := s.cacheKey()
	if err != nil {
		return nil, nil // With no token there is no self user.
	}
	fresh, last, err := s.cached(ctx, key)
	if err == nil && fresh == (identity{}) {
		s.refreshSoon()
	}
	if id := cmp.Or(fresh.ID, last.ID); id != "" {
		return []string{id}, nil
	}
	return nil, err
}

// require returns nil once the self user is known. A final fault says which
// setting is missing; any other error is an outage.
func (s *selfUser) require(ctx context.Context) error {
	key, err := s.cacheKey()
	if err != nil {
		return err
	}
	stated, infer, err := config.StatedSelfUsers(s.client.config, s.client.credentials.Secrets)
	if err != nil || len(stated) > 0 {
		return err
	}
	if !infer {
		return fault.New(fault.Refused, "the mesh's own user is unknown: the secret %s is not set", config.SelfUserSecret(s.client.config))
	}
	fresh, last, err := s.cached(ctx, key)
	if err == nil && fresh == (identity{}) {
		if last.ID != "" {
			s.refreshSoon()
			return nil
		}
		fresh, err = s.refresh(ctx, key)
	}
	if err == nil && fresh.ID == "" {
		return fault.New(fault.Refused, "the mesh's own user is unknown: %s", fresh.Problem)
	}
	return err
}

// cacheKey is a hash of all that the answer depends on, so that a new token is
// looked up at once and none is stored.
func (s *selfUser) cacheKey() (string, error) {
	credential, credentialErr := s.client.credential()
	from, fromErr := s.client.from()
	base, baseErr := s.client.baseURL()
	sum := sha256.Sum256([]byte(strings.Join([]string{credential, from, base}, "\x00")))
	return "im:self:{" + hex.EncodeToString(sum[:16]) + "}", cmp.Or(credentialErr, fromErr, baseErr)
}

func lastKnownKey(key string) string { return key + ":last" }

func (s *selfUser) cached(ctx context.Context, key string) (fresh, last identity, err error) {
	values, err := s.cache.MGet(ctx, key, lastKnownKey(key)).Result()
	if err != nil {
		return fresh, last, fault.New(fault.Unavailable, "Redis cannot take the call now")
	}
	for i, target := range []*identity{&fresh, &last} {
		encoded, _ := values[i].(string)
		_ = json.Unmarshal([]byte(encoded), target) // A missing key leaves it empty.
	}
	return fresh, last, nil
}

// refresh makes one lookup, however many ask for it at once, and caches the answer.
func (s *selfUser) refresh(ctx context.Context, key string) (identity, error) {
	answer, err, _ := s.lookups.Do(key, func() (any, error) {
		// Another caller, or another replica, may just have done it.
		if fresh, _, err := s.cached(ctx, key); err != nil || fresh != (identity{}) {
			return fresh, err
		}
		found, err := s.lookUp(ctx)
		if err != nil {
			return found, err
		}
		encoded, _ := json.Marshal(found) // It has only strings.
		if found.ID == "" {
			s.logger.WarnContext(ctx, "the PagerDuty token names no single user, so notes are held", "problem", found.Problem)
			return found, s.cache.Set(ctx, key, encoded, unresolvedFor).Err()
		}
		return found, cmp.Or(
			s.cache.Set(ctx, lastKnownKey(key), encoded, lastKnownFor).Err(),
			s.cache.Set(ctx, key, encoded, resolvedFor).Err())
	})
	found, _ := answer.(identity)
	return found, err
}

// lookUp asks PagerDuty. An error means that it could not say.
func (s *selfUser) lookUp(ctx context.Context) (identity, error) {
	var me struct{ User pd.User }
	refusal := s.client.do(ctx, http.MethodGet, "/users/me", nil, &me)
	if me.User.ID != "" {
		return identity{ID: me.User.ID, Name: me.User.Name}, nil
	}
	if refusal != nil && !fault.Final(refusal) {
		return identity{}, refusal
	}

	// An account key or an app token is nobody, and writes as the From user.
	fromSecret := s.client.config.GetFrom().GetSecret()
	email, err := s.client.from()
	if err != nil {
		return identity{}, err
	}
	if email == "" {
		return identity{Problem: fmt.Sprintf("the token names no user (%v), and %s is not set", refusal, fromSecret)}, nil
	}
	users, _, err := list[pd.User](ctx, s.client, "/users", "users", url.Values{"query": {email}}, maxOffset)
	if fault.Final(err) {
		return identity{Problem: s.client.credentials.Redactor.String(err.Error())}, nil
	}
	if err != nil {
		return identity{}, err
	}
	// The query also finds addresses that merely contain this one.
	users = slices.DeleteFunc(users, func(user pd.User) bool { return !strings.EqualFold(user.Email, email) })
	if len(users) != 1 {
		return identity{Problem: fmt.Sprintf("%d users have exactly the email address in %s", len(users), fromSecret)}, nil
	}
	return identity{ID: users[0].ID, Name: users[0].Name}, nil
}

func (s *selfUser) refreshSoon() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}

// keepFresh makes the lookups that nobody waits for, the first at the start.
func (s *selfUser) keepFresh(ctx context.Context) {
	for ctx.Err() == nil {
		_, infer, _ := config.StatedSelfUsers(s.client.config, s.client.credentials.Secrets)
		if key, err := s.cacheKey(); err == nil && infer {
			if _, err := s.refresh(ctx, key); err != nil {
				s.logger.DebugContext(ctx, "could not look up the self user", "error", err)
				select {
				case <-time.After(refreshPause):
				case <-ctx.Done():
				}
			}
		}
		select {
		case <-s.stale:
		case <-ctx.Done():
		}
	}
}
