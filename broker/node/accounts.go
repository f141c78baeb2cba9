package node

import "github.com/klamm-io/klamm/broker/auth"

// Accounts checks the logins of clients that come by HTTP.
func (n *Node) Accounts() *auth.Accounts { return n.security.Accounts() }
