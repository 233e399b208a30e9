package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
)

// checkMessages returns a copy of messages that a harness wrote, in which a message without a role is the user's.
func checkMessages(messages []abi.Message) ([]abi.Message, error) {
	messages = slices.Clone(messages)
	for i := range messages {
		m := &messages[i]
		m.Role = cmp.Or(m.Role, abi.RoleUser)
		if err := checkMessage(m); err != nil {
			return nil, fmt.Errorf("message %d %w", i+1, err)
		}
	}
	return messages, nil
}

var imageType = regexp.MustCompile(`^image/[a-z0-9.+-]{1,40}$`)

func checkMessage(m *abi.Message) error {
	switch {
	case m.Role < abi.RoleUser || m.Role > abi.RoleSystem:
		return errors.New("has an unknown role")
	case strings.TrimSpace(m.Text) == "" && len(m.ToolCalls)+len(m.ToolResults)+len(m.Images) == 0:
		return errors.New("is empty; give it text or leave it out")
	case len(m.ToolCalls) > 0 && m.Role != abi.RoleAssistant:
		return errors.New("has tool calls, so its role must be assistant")
	case len(m.ToolResults)+len(m.Images) > 0 && m.Role != abi.RoleUser:
		return errors.New("has tool results or images, so its role must be user")
	}
	for _, image := range m.Images {
		if !imageType.MatchString(image.MediaType) || len(image.Data) == 0 {
			return errors.New(`has an image without data or without a media type such as "image/png"`)
		}
	}
	return nil
}

// checkPairs reports a tool call whose result does not follow it directly, or a result without its call.
func checkPairs(messages []abi.Message) error {
	var calls []abi.ToolCall
	waiting := map[string]int{} // counted, since some servers give every call the same id
	unanswered := func() error {
		for _, c := range calls {
			if waiting[c.ID] > 0 {
				return fmt.Errorf("the tool call %.80q is not directly followed by its result; keep or remove them together", c.ID)
			}
		}
		return nil
	}
	for _, m := range messages {
		for _, r := range m.ToolResults {
			if waiting[r.CallID]--; waiting[r.CallID] < 0 {
				return fmt.Errorf("the tool result %.80q does not follow its call; keep or remove them together", r.CallID)
			}
		}
		if len(m.ToolResults) > 0 && m.Text == "" && len(m.Images) == 0 {
			continue // more results may follow
		}
		if err := unanswered(); err != nil {
			return err
		}
		calls = m.ToolCalls
		for _, c := range calls {
			waiting[c.ID]++
		}
	}
	return unanswered()
}
