package harness

// Stop is the event in which the agent asks to finish.
type Stop struct {
	Event
	// FinalText is the agent's last message.
	FinalText string
	// Refused counts the stops that the harness has refused so far.
	Refused int
}

// Continue sends the agent back to work with a message.
func (s *Stop) Continue(message string) {
	text := part(&part(&s.decision.Stop).ContinueWith)
	*text = join(*text, "\n\n", message)
}
