package relay

func (n *Node) readRoutes() []route { return nil }
