package wire

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

type enum interface {
	~int32
	protoreflect.Enum
}

// Word returns an enum's value in lower case, without the prefix that all its values have.
func Word(value protoreflect.Enum) string {
	return strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), prefixOf(value)))
}

// Enum is the reverse of [Word]. A word that names no value gives the unspecified one.
func Enum[E enum](word string) E {
	var unspecified E
	if value := unspecified.Descriptor().Values().ByName(protoreflect.Name(prefixOf(unspecified) + strings.ToUpper(word))); value != nil {
		return E(value.Number())
	}
	return unspecified
}

func prefixOf(value protoreflect.Enum) string {
	return strings.TrimSuffix(string(value.Descriptor().Values().Get(0).Name()), "UNSPECIFIED")
}
