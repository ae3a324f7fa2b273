package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A Guard decides who may ask. The token is what protects a server. The checks of Host
// and Origin keep a web page from so much as trying one, even after it has rebound its name.
type Guard struct {
	token          [sha256.Size]byte
	hosts, origins []string
}

// NewGuard admits a token, for the given host names beside localhost, and from the given origins beside the server's own.
func NewGuard(token string, hosts, origins []string) (*Guard, error) {
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("PINION_TOKEN must be printable ASCII without spaces")
	}
	g := &Guard{token: sha256.Sum256([]byte(token)), hosts: []string{"localhost"}}
	for _, host := range hosts {
		if host = strings.TrimSpace(host); nameOf(host) == "" || strings.ContainsAny(host, "/*@ ") {
			return nil, fmt.Errorf("--allow-host takes a name such as pinion.example.com, not %.80q", host)
		}
		g.hosts = append(g.hosts, nameOf(host))
	}
	for _, given := range origins {
		origin, _ := parseOrigin(given)
		if origin == "" {
			return nil, fmt.Errorf("--allow-origin takes a scheme and a host, such as http://localhost:3000, not %.80q", given)
		}
		g.origins = append(g.origins, origin)
	}
	return g, nil
}

// nameOf returns a host without its port.
func nameOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// parseOrigin returns an origin as a browser would write it, or nothing if text is none.
func parseOrigin(text string) (origin, host string) {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(text)))
	if err != nil || u.Scheme == "" || u.Host == "" || len(u.Path) > 1 || strings.ContainsAny(text, "*@?#") {
		return "", ""
	}
	host = strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host, host
}

// admit answers a browser's preflight itself, since that carries no token.
func (g *Guard) admit(w http.ResponseWriter, r *http.Request) (answered bool, err error) {
	if !g.knows(r) {
		return false, fmt.Errorf("%w %.200q; start pinion serve with --allow-host NAME", errHost, r.Host)
	}
	w.Header().Set("Vary", "Origin")
	if given := r.Header.Get("Origin"); given != "" {
		switch origin, host := parseOrigin(given); {
		case slices.Contains(g.origins, origin):
			if share(w, r, given) {
				return true, nil
			}
		case !strings.EqualFold(host, r.Host):
			return false, fmt.Errorf("%w %.200q; start pinion serve with --allow-origin ORIGIN", errOrigin, given)
		}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests have one length, so the time of the comparison tells nothing.
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if subtle.ConstantTimeCompare(given[:], g.token[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		return false, errToken
	}
	return false, nil
}

// knows takes any address beyond loopback, since only a name can be rebound, and a router may have changed the address.
func (g *Guard) knows(r *http.Request) bool {
	name := nameOf(r.Host)
	if slices.Contains(g.hosts, name) {
		return true
	}
	address, err := netip.ParseAddr(name)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (address.IsLoopback() || address.IsUnspecified() || local != nil && !local.IP.IsLoopback())
}

// share lets the pages of an origin read a response.
func share(w http.ResponseWriter, r *http.Request, origin string) (answered bool) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", origin)
	method := r.Header.Get("Access-Control-Request-Method")
	if r.Method != http.MethodOptions || method == "" {
		h.Set("Access-Control-Expose-Headers", "Location, Retry-After, Content-Disposition")
		return false
	}
	h.Set("Access-Control-Allow-Methods", method)
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}
