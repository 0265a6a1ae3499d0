package relay

func (n *Node) commandRoutes() []route { return nil }
