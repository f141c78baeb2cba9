package node

import "context"

// EnsureSchemasTopic creates the schema registry's topic unless it exists. The node must be a broker.
func (n *Node) EnsureSchemasTopic(ctx context.Context) error {
	return n.internalTopics.EnsureSchemas(ctx)
}
