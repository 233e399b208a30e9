package adapter

// An episode that others may share has a tape, which holds the built-in agent's account of each command. An episode that follows another
// gets those accounts back. The agent posts a [TapeCall] before and after each command, and gets a [TapeAnswer] to the first.

// TapePath is the gateway's URL path for a [TapeCall], as JSON.
const TapePath = "/cavesson/tape"

// A TapeCall is empty before a command.
type TapeCall struct {
	// Account says what the command did. Only the agent reads it.
	Account []byte
	// Resumable is true if the account holds all of the tool's state, so that another episode can go on from it.
	Resumable bool
}

// A TapeAnswer is empty if the command is the episode's own.
type TapeAnswer struct {
	// Account is that of the same command in the episode that this one follows.
	Account []byte
	// Skip is true if the files already show what the command did, so that it must not run.
	Skip bool
}
