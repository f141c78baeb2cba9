//go:build !linux

package chaos

import "errors"

type namespace struct{}

func newNamespace() (*namespace, error)  { return nil, errors.New("only Linux has them") }
func (*namespace) do(func() error) error { return errors.ErrUnsupported }
func (*namespace) path() string          { return "" }
func (*namespace) close() error          { return nil }
