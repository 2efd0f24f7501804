package access

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	passCookie = "incidentmesh"
	// A shift on call.
	passLasts = 12 * time.Hour
)

// A pass is what a browser holds once it has signed in. It is signed with the secret that
// let it in, so any replica can check it, and changing that secret revokes it.
type pass struct {
	Caller string `json:"caller"`
	// For a person, their name, and the entry of the caller's users or groups that they matched.
	Person string `json:"person,omitempty"`
	Entry  string `json:"entry,omitempty"`
}

func cookieKey(name, secret string) []byte {
	key := sha256.Sum256([]byte(name + "\x00" + secret))
	return key[:]
}

func (g *Gate) setCookie(w http.ResponseWriter, name, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(lasts.Seconds()), HttpOnly: true,
		// A link in a note, and the way back from the issuer, come from another site.
		SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(g.env.Config.GetPublicUrl(), "https:"),
	})
}

func (g *Gate) setSigned(w http.ResponseWriter, name, secret string, lasts time.Duration, content any) error {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: cookieKey(name, secret)}, nil)
	if err != nil {
		return err
	}
	value, err := jwt.Signed(signer).Claims(content).Claims(jwt.Claims{Expiry: jwt.NewNumericDate(time.Now().Add(lasts))}).Serialize()
	g.setCookie(w, name, value, lasts)
	return err
}

// readSigned fills in the content, and then checks it with the secret that it leads to.
func readSigned(header http.Header, name string, content any, secret func() string) bool {
	cookie, err := (&http.Request{Header: header}).Cookie(name)
	if err != nil {
		return false
	}
	token, err := jwt.ParseSigned(cookie.Value, []jose.SignatureAlgorithm{jose.HS256})
	if err != nil || token.UnsafeClaimsWithoutVerification(content) != nil {
		return false
	}
	var claims jwt.Claims
	key := secret()
	return key != "" && token.Claims(cookieKey(name, key), &claims) == nil && time.Now().Before(claims.Expiry.Time())
}

func (g *Gate) identifyByCookie(header http.Header, otherwise error) (Caller, error) {
	var p pass
	var caller Caller
	if !readSigned(header, passCookie, &p, func() (secret string) {
		caller, secret = g.holderOf(p)
		return secret
	}) {
		return Caller{}, otherwise
	}
	return caller, nil
}

// holderOf returns whom a pass claims to be for, and the secret that must have signed it.
// That is empty, and lets nobody in, if it cannot be read or the config lists no such holder.
func (g *Gate) holderOf(p pass) (caller Caller, secret string) {
	i := slices.IndexFunc(g.callers, func(c Caller) bool { return c.Name == p.Caller })
	if i < 0 {
		return Caller{}, ""
	}
	if caller = g.callers[i]; p.Entry == "" && caller.GetToken() != nil {
		secret, _ = g.env.Secrets.Get(caller.GetToken().GetSecret())
	} else if slices.Contains(entriesOf(caller), p.Entry) {
		secret, _ = g.clientSecret()
		caller.Person = p.Person
	}
	return caller, secret
}

func entriesOf(caller Caller) (entries []string) {
	for _, user := range caller.GetUsers() {
		entries = append(entries, "user "+lowerEmail(user))
	}
	for _, group := range caller.GetGroups() {
		entries = append(entries, "group "+group)
	}
	return entries
}

// lowerEmail leaves a subject as it is, since its case counts.
func lowerEmail(user string) string {
	if strings.Contains(user, "@") {
		return strings.ToLower(user)
	}
	return user
}
