package auth

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// forwardingHeaders are those by which a proxy says that it is not the client.
var forwardingHeaders = []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-Ip", "Via"}

// IsLoopback reports whether a host, with or without a port, can only mean this machine.
func IsLoopback(hostport string) bool {
	host := strings.ToLower((&url.URL{Host: hostport}).Hostname())
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || host == "localhost"
}

// CheckLocal returns an error wrapping [ErrForbidden] unless r came from this
// machine and was meant for it. A foreign Host is how DNS rebinding shows.
func CheckLocal(r *http.Request) error {
	const advice = "without a secret, only requests from this machine are served (see --secret-file)"
	switch {
	case !IsLoopback(r.RemoteAddr):
		return fmt.Errorf("%w: the request came from another machine; %s", ErrForbidden, advice)
	case !IsLoopback(r.Host):
		return fmt.Errorf("%w: the Host header is not a loopback address; %s", ErrForbidden, advice)
	case slices.ContainsFunc(forwardingHeaders, func(name string) bool { return r.Header[name] != nil }):
		return fmt.Errorf("%w: the request was forwarded by a proxy; %s", ErrForbidden, advice)
	}
	return nil
}

// CheckSameOrigin returns an error wrapping [ErrForbidden] if a page of another
// origin made a browser send r. Following a link is allowed. public is another
// origin under which this server is reached, or "".
func CheckSameOrigin(r *http.Request, public string) error {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	var same bool
	switch {
	case site == "same-origin":
		same = true
	case site != "" && site != "none":
		same = r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
	case origin == "":
		same = true
	default:
		u, err := url.Parse(origin)
		same = origin == public || err == nil && strings.EqualFold(u.Host, r.Host)
	}
	if !same {
		return fmt.Errorf("%w: a page on another origin made this request (see --allow-origin)", ErrForbidden)
	}
	return nil
}
