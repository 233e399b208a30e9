package harness

import "github.com/cavesson-dev/cavesson/abi"

// ReadFile returns a whole file, read with the agent's rights. The path is relative to the workspace, or absolute. Its error is an
// [*Error], of the kind [ErrorNotFound] if there is no such file and [ErrorTooLong] if the file is too large.
func ReadFile(path string) ([]byte, error) {
	reply, err := perform(&abi.EffectCall{ReadFile: &abi.ReadFileCall{Path: path}})
	if err != nil {
		return nil, err
	}
	return []byte(part(&reply.ReadFile).Content), nil
}

// WriteFile writes a whole file with the agent's rights, and makes the folders that lead to it. A file that exists keeps its mode.
// Its error is an [*Error].
func WriteFile(path string, content []byte) error {
	_, err := perform(&abi.EffectCall{WriteFile: &abi.WriteFileCall{Path: path, Content: string(content)}})
	return err
}

// WriteExecutable is like [WriteFile], and also makes the file executable.
func WriteExecutable(path string, content []byte) error {
	_, err := perform(&abi.EffectCall{WriteFile: &abi.WriteFileCall{Path: path, Content: string(content), Executable: true}})
	return err
}
