package api

import (
	"crypto/subtle"
	"crypto/x509"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// access is what a request needs, or what its token grants.
type access int

const (
	public access = iota // no token
	viewer               // the dashboard's token, which reads but changes nothing
	owner                // the token in api.json
)

// guard decides who may make a request.
type guard struct {
	ownerToken  string
	viewerToken string
	certificate *x509.Certificate // nil without TLS
}

// checkSource refuses requests that a web page on another site has caused.
func (g *guard) checkSource(r *http.Request) *Problem {
	if !g.knowsHost(r.Host) {
		return problem(ErrForbidden, "Host %q is not a name of this peer: use the URL in api.json", r.Host)
	}
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	for _, origin := range r.Header["Origin"] {
		if origin != scheme+r.Host {
			return problem(ErrForbidden, "pages from %q may not call this API", origin)
		}
	}
	return nil
}

// knowsHost defeats DNS rebinding, in which a page's own name is made to point
// here. The port is free, so that the API works through a tunnel.
func (g *guard) knowsHost(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	return isLoopback(host) || g.certificate != nil && (isAddr(host) || g.certificate.VerifyHostname(host) == nil)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

func isAddr(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func (g *guard) checkToken(r *http.Request, need access) *Problem {
	if need == public {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch {
	case !strings.EqualFold(scheme, "Bearer") || token == "":
		return problem(ErrUnauthorized, "send the header Authorization: Bearer TOKEN, with the token in the peer's api.json")
	case sameSecret(token, g.ownerToken):
		return nil
	case !sameSecret(token, g.viewerToken):
		return problem(ErrUnauthorized, "that is not this peer's token: take it from the peer's api.json")
	case need == owner:
		return problem(ErrForbidden, "the dashboard's token can only read: use the token in the peer's api.json")
	}
	return nil
}

func sameSecret(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}
