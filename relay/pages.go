package relay

func (n *Node) pageRoutes() []route { return nil }
