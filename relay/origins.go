package relay

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"
)

// origins are the pages that may call a node, beside its own.
type origins struct {
	allowed []string
	public  string
	cors    *cors.Cors
}

func parseOrigins(allowed []string, publicURL string) (o origins, err error) {
	if publicURL != "" {
		if o.public, err = parseOrigin(publicURL); err != nil {
			return o, err
		}
	}
	for _, text := range allowed {
		origin, err := parseOrigin(text)
		if err != nil {
			return o, err
		}
		o.allowed = append(o.allowed, origin)
	}
	o.cors = cors.New(cors.Options{AllowedOrigins: o.allowed, AllowedMethods: []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowedHeaders: []string{"Authorization", "Content-Type", "Content-Encoding", "Last-Event-ID", "Cache-Control"}, MaxAge: 600})
	return o, nil
}

// parseOrigin returns a URL's origin as a browser writes it.
func parseOrigin(text string) (string, error) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") || u.Scheme != "http" && u.Scheme != "https" {
		return "", fmt.Errorf("%q is not an origin such as https://app.example.com", text)
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, usualPort), nil
}

func (o origins) allows(r *http.Request) bool {
	return len(o.allowed) > 0 && slices.Contains(o.allowed, r.Header.Get("Origin"))
}
