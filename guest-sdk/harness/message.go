package harness

import (
	"cmp"

	"github.com/cavesson-dev/cavesson/abi"
)

type (
	// Message is one entry of a conversation: its Role, Text, ToolCalls and ToolResults.
	Message = abi.Message
	// Image is a picture in a message: its MediaType and Data.
	Image = abi.Image
	// Role is the author of a message.
	Role = abi.Role
	// Params changes how a model is called: its Model alias, Effort, Temperature and MaxOutputTokens. A field that is
	// not set changes nothing.
	Params = abi.ModelParams
	// Effort is how hard a reasoning model should think.
	Effort = abi.Effort
	// Finish is why a reply ended.
	Finish = abi.Finish
	// Error is a failed model call or effect: its Kind and Message.
	Error = abi.Error
)

// The values of [Role], [Effort], [Finish] and an [Error]'s Kind.
const (
	RoleUser      = abi.RoleUser // tool results have this role too
	RoleAssistant = abi.RoleAssistant
	RoleSystem    = abi.RoleSystem

	EffortLow    = abi.EffortLow
	EffortMedium = abi.EffortMedium
	EffortHigh   = abi.EffortHigh

	FinishOther     = abi.FinishOther
	FinishDone      = abi.FinishDone
	FinishToolCalls = abi.FinishToolCalls
	FinishLength    = abi.FinishLength
	FinishRefused   = abi.FinishRefused

	ErrorOther    = abi.ErrorKindOther
	ErrorInvalid  = abi.ErrorKindInvalid
	ErrorTooLong  = abi.ErrorKindTooLong
	ErrorBudget   = abi.ErrorKindBudget
	ErrorNotFound = abi.ErrorKindNotFound
)

// User returns a message from the user.
func User(text string, images ...Image) Message {
	return Message{Role: RoleUser, Text: text, Images: images}
}

// Assistant returns a message from the model.
func Assistant(text string) Message { return Message{Role: RoleAssistant, Text: text} }

// Results returns the message that answers the tool calls of the message before it.
func Results(results ...Result) Message { return Message{Role: RoleUser, ToolResults: results} }

func mergeParams(to *Params, p Params) {
	*to = Params{
		Model: cmp.Or(p.Model, to.Model), Effort: cmp.Or(p.Effort, to.Effort),
		Temperature: cmp.Or(p.Temperature, to.Temperature), MaxOutputTokens: cmp.Or(p.MaxOutputTokens, to.MaxOutputTokens),
	}
}
