package node

import (
	"crypto/x509"

	"github.com/klamm-io/klamm/broker/auth"
)

// Accounts checks the logins of clients that come by HTTP.
func (n *Node) Accounts(chain []*x509.Certificate) *auth.Accounts { return n.security.Accounts(chain) }
