package relay

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
)

// tokenPrefix starts a path that carries its token: /t/TOKEN/c/CHANNEL/...
const tokenPrefix = "/t/"

// ServeHTTP serves one request. Its path is never logged, as it may hold a token.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v, routing := &visit{node: n}, chi.NewRouteContext()
	// Routing on the escaped path keeps a %2F inside its segment.
	routing.Routes, routing.RoutePath = n.router, cmp.Or(r.URL.RawPath, r.URL.EscapedPath(), "/")
	if rest, ok := strings.CutPrefix(routing.RoutePath, tokenPrefix); ok {
		v.token, rest, _ = strings.Cut(rest, "/")
		routing.RoutePath = "/" + rest
	}
	r = r.WithContext(context.WithValue(context.WithValue(r.Context(), visitKey{}, v), chi.RouteCtxKey, routing))
	w.Header()["X-Content-Type-Options"] = noSniff
	if v.foreign = n.origins.allows(r); v.foreign {
		n.origins.cors.ServeHTTP(w, r, n.router.ServeHTTP)
		return
	}
	n.router.ServeHTTP(w, r)
}

var noSniff = []string{"nosniff"}

// pathValue returns the text of a route's {name}.
func pathValue(r *http.Request, name string) string {
	text, _ := url.PathUnescape(chi.URLParam(r, name)) // the server has refused bad escapes
	return text
}

// guard admits a request to a route's handler, with its auth.Access in the context.
func (n *Node) guard(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		access, err := n.admit(rt, r)
		switch {
		case err == nil:
			rt.handler(w, r.WithContext(auth.With(r.Context(), access)))
		case rt.options&eventStream != 0:
			refuseStream(w, r, err)
		default:
			refuse(w, r, err)
		}
	}
}

func (n *Node) admit(rt route, r *http.Request) (a auth.Access, err error) {
	v := visitOf(r.Context())
	if n.authority == nil && rt.options&anyHost == 0 {
		if err := auth.CheckLocal(r); err != nil {
			return a, err
		}
	}
	if !v.foreign {
		if err := auth.CheckSameOrigin(r, n.origins.public); err != nil {
			return a, err
		}
	}
	if rt.scope != public {
		if a.Grant, err = n.grant(r); err != nil {
			return a, err
		}
	}
	if rt.options&atDefault != 0 {
		a.Channel = protocol.DefaultChannel
	} else if strings.Contains(rt.pattern, "{channel}") {
		a.Channel = strings.Clone(pathValue(r, "channel"))
		if err := protocol.CheckChannel(a.Channel); err != nil {
			return a, fmt.Errorf("%w: %w", errBadRequest, err)
		}
	}
	if rt.scope != public {
		err = a.Require(rt.scope, a.Channel)
	}
	return a, err
}

// grant checks the token in the path, the Authorization header or the cookie.
// Another origin's pages never get the use of the cookie.
func (n *Node) grant(r *http.Request) (*auth.Grant, error) {
	if n.authority == nil {
		return auth.Local, nil
	}
	v := visitOf(r.Context())
	token := v.token
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == "" && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(bearer)
	}
	if token == "" && !v.foreign {
		if cookie, err := r.Cookie(cookieName); err == nil {
			token = cookie.Value
		}
	}
	return n.authority.Verify(token)
}
