// Package secret removes known secrets from what a harness is told and from what is stored.
package secret

import (
	"bytes"
	"reflect"
	"strings"
)

// Mask stands where a secret was.
const Mask = "[secret]"

// Set is a list of secrets.
type Set []string

// Text returns text without the secrets.
func (s Set) Text(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// Bytes is Text for bytes. It returns b itself if b holds no secret.
func (s Set) Bytes(b []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(b, []byte(secret)) {
			return []byte(s.Text(string(b)))
		}
	}
	return b
}

// Message removes the secrets from every string of the ABI message that m points to, whatever fields it gains.
func (s Set) Message(m any) { s.walk(reflect.ValueOf(m)) }

func (s Set) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if clean := s.Text(v.String()); clean != v.String() {
			v.SetString(clean)
		}
	case reflect.Pointer:
		s.walk(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			s.walk(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	}
}
