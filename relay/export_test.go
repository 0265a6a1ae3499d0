package relay

import "github.com/go-chi/chi/v5"

// Router lets the tests walk every route that is served.
func (n *Node) Router() chi.Routes { return n.router }
