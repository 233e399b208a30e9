package abi

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

type root interface {
	Append([]byte) []byte
	Decode([]byte) error
}

var roots = []struct {
	name protoreflect.Name
	make func() root
}{
	{"Manifest", func() root { return new(Manifest) }},
	{"Event", func() root { return new(Event) }},
	{"Decision", func() root { return new(Decision) }},
	{"EffectCall", func() root { return new(EffectCall) }},
	{"EffectReply", func() root { return new(EffectReply) }},
}

func schema(t testing.TB) protoreflect.MessageDescriptors {
	c := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}}
	files, err := c.Compile(context.Background(), "hooks.proto")
	if err != nil {
		t.Fatal(err)
	}
	return files[0].Messages()
}

func randomMessage(r *rand.Rand, d protoreflect.MessageDescriptor) *dynamicpb.Message {
	m := dynamicpb.NewMessage(d)
	for i := range d.Fields().Len() {
		switch f := d.Fields().Get(i); {
		case r.IntN(3) == 0:
		case f.IsList():
			for range r.IntN(4) {
				m.Mutable(f).List().Append(randomValue(r, f))
			}
		default:
			m.Set(f, randomValue(r, f))
		}
	}
	return m
}

func randomValue(r *rand.Rand, f protoreflect.FieldDescriptor) protoreflect.Value {
	n := r.Uint64() >> r.IntN(65)
	switch f.Kind() {
	case protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(randomMessage(r, f.Message()))
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(bytes.Repeat([]byte{byte(n)}, r.IntN(200)>>r.IntN(9)))
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n%2 == 1)
	case protoreflect.DoubleKind:
		return protoreflect.ValueOfFloat64(math.Float64frombits(n))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(int32(n))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(n))
	}
	return protoreflect.ValueOfUint64(n)
}

// agree checks that whatever we decode, the reference decodes to the same message.
func agree(t *testing.T, ours root, d protoreflect.MessageDescriptor, wire []byte) error {
	t.Helper()
	if err := ours.Decode(wire); err != nil {
		return err
	}
	want, got := dynamicpb.NewMessage(d), dynamicpb.NewMessage(d)
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, want); err != nil {
		t.Fatalf("we accept %x as %s; the reference says %v", wire, d.Name(), err)
	}
	if err := proto.Unmarshal(ours.Append(nil), got); err != nil || !proto.Equal(want, got) {
		t.Fatalf("%x as %s: got %v (%v), want %v", wire, d.Name(), got, err, want)
	}
	return nil
}

func TestCodecAgreesWithTheReference(t *testing.T) {
	messages, r := schema(t), rand.New(rand.NewPCG(1, 2))
	for _, root := range roots {
		d := messages.ByName(root.name)
		for range 300 {
			wire, err := proto.MarshalOptions{Deterministic: true}.Marshal(randomMessage(r, d))
			if err != nil {
				t.Fatal(err)
			}
			ours := root.make()
			if err := agree(t, ours, d, wire); err != nil {
				t.Fatalf("%x as %s: %v", wire, root.name, err)
			}
			if n := len(ours.Append(nil)); n != len(wire) {
				t.Fatalf("%s takes %d bytes; the reference takes %d", root.name, n, len(wire))
			}
			// Two concatenated messages decode as one, and a damaged message is either refused or read as the reference reads it.
			if err := agree(t, ours, d, append(wire[:len(wire):len(wire)], wire...)); err != nil {
				t.Fatal(err)
			}
			if len(wire) > 0 {
				wire[r.IntN(len(wire))] = byte(r.Uint32())
				_ = agree(t, ours, d, wire)
				_ = agree(t, ours, d, wire[:r.IntN(len(wire))])
			}
		}
	}
}

func FuzzCodec(f *testing.F) {
	messages, r := schema(f), rand.New(rand.NewPCG(3, 4))
	for i, root := range roots {
		wire, _ := proto.Marshal(randomMessage(r, messages.ByName(root.name)))
		f.Add(uint8(i), wire)
	}
	f.Fuzz(func(t *testing.T, which uint8, wire []byte) {
		root := roots[int(which)%len(roots)]
		_ = agree(t, root.make(), messages.ByName(root.name), wire)
	})
}

func TestDecodeDoesNotCopyStrings(t *testing.T) {
	wire := (&Decision{Notes: []string{"not \xff UTF-8"}}).Append(nil)
	var d Decision
	if err := d.Decode(wire); err != nil || d.Notes[0] != "not \xff UTF-8" {
		t.Fatalf("got %q, %v", d.Notes, err)
	}
	if unsafe.StringData(d.Notes[0]) != &wire[2] {
		t.Error("the note was copied")
	}
}

func TestDecodeBoundsListEntries(t *testing.T) {
	var d Decision
	if err := d.Decode(bytes.Repeat([]byte{10, 0}, maxItems)); err != nil || len(d.Notes) != maxItems {
		t.Errorf("at the limit: %d notes, %v", len(d.Notes), err)
	}
	if err := d.Decode(bytes.Repeat([]byte{10, 0}, 20*maxItems)); !errors.Is(err, errTooMany) || cap(d.Notes) > 2*maxItems {
		t.Errorf("past the limit: room for %d notes, %v", cap(d.Notes), err)
	}
}

func TestEnumsReadTheirOwnText(t *testing.T) {
	for want, text := range map[Hook]string{HookBeforeTool: "before_tool", 99: "99"} {
		var got Hook
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want || want.String() != text {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
