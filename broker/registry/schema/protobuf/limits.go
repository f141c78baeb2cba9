package protobuf

import (
	"github.com/bufbuild/protocompile/ast"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// checkTokens comes before any phase that recurses or joins names.
func checkTokens(tree *ast.FileNode) error {
	depth, tokens := 0, tree.Tokens()
	for token, ok := tokens.First(); ok; token, ok = tokens.Next(token) {
		switch text := tree.TokenInfo(token).RawText(); text {
		case "{", "[", "<":
			if depth++; depth > document.MaxDepth {
				return document.ErrTooDeep
			}
		case "}", "]", ">":
			depth--
		default:
			if len(text) > document.MaxNameBytes && text[0] != '"' && text[0] != '\'' {
				return document.LongName(text)
			}
		}
	}
	return nil
}

// checkNames comes before linking, which keeps a full name for every field.
func checkNames(file *descriptorpb.FileDescriptorProto) error {
	if len(file.GetPackage()) > document.MaxNameBytes {
		return document.LongName(file.GetPackage())
	}
	for _, service := range file.GetService() {
		if len(file.GetPackage())+len(service.GetName()) >= document.MaxNameBytes {
			return document.LongName(service.GetName())
		}
	}
	return checkMessageNames(file.GetMessageType(), len(file.GetPackage()))
}

func checkMessageNames(messages []*messageProto, scopeBytes int) error {
	for _, m := range messages {
		nameBytes := scopeBytes + len(".") + len(m.GetName())
		if nameBytes > document.MaxNameBytes {
			return document.LongName(m.GetName())
		}
		if err := checkMessageNames(m.GetNestedType(), nameBytes); err != nil {
			return err
		}
	}
	return nil
}
