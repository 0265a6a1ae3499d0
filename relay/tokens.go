package relay

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/protocol"
)

const cookieName = "scenerelay_token"

// login trades the token in a link for a cookie that scripts cannot read, and
// sends the browser on, so that the token leaves its address bar.
func (n *Node) login(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
	if n.authority != nil {
		token := r.URL.Query().Get("token")
		grant, err := n.authority.Verify(token)
		if err != nil {
			refuse(w, r, err)
			return
		}
		secure := r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || strings.HasPrefix(n.origins.public, "https:")
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", Expires: grant.Expires,
			HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode})
	}
	next := r.URL.Query().Get("next")
	if !strings.HasPrefix(path.Clean(next), "/c/") || !strings.HasPrefix(next, "/c/") || strings.Contains(next, `\`) { // nothing that could lead off this site
		next = "/"
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (n *Node) revoke(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Token string `json:"token"`
		ID    string `json:"id"`
	}
	body, err := readBody(r, maxCommandBytes)
	switch {
	case err != nil:
	case n.authority == nil:
		err = fmt.Errorf("%w: this relay has no secret, and so no tokens", errBadRequest)
	case json.Unmarshal(body, &request) != nil:
		err = fmt.Errorf(`%w: the body must be {"token":TOKEN} or {"id":ID}`, errBadRequest)
	default:
		ctx, cancel := context.WithTimeout(r.Context(), fanout.StorePatience)
		defer cancel()
		err = n.authority.Revoke(ctx, auth.From(ctx).Grant, request.Token, request.ID)
	}
	if err != nil {
		refuse(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, protocol.Answer{OK: true})
}
