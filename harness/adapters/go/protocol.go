// The adapter's side of Mockvisor's protocol: greet, then answer each case with a report.

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// Case is one conversation to play. The raw fields are in the API's own form.
type Case struct {
	ID                 string            `json:"id"`
	BaseURL            string            `json:"base_url"`
	APIKey             string            `json:"api_key"`
	Model              string            `json:"model"`
	MaxTokens          int64             `json:"max_tokens"`
	Stream             bool              `json:"stream"`
	System             string            `json:"system"`
	Thinking           *json.RawMessage  `json:"thinking"`
	MaxRetries         int               `json:"max_retries"`
	MaxRequests        int               `json:"max_requests"`
	Tools              []Tool            `json:"tools"`
	Turns              []Turn            `json:"turns"`
	ServerTools        []json.RawMessage `json:"server_tools"`
	Threads            *bool             `json:"threads"`
	ContinueAfterError bool              `json:"continue_after_error"`
}

// Tool is a client tool, which returns Result whatever its input.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	Result      string          `json:"result"`
}

// Turn is one user message, and the settings that go with it.
type Turn struct {
	User       string           `json:"user"`
	Advisor    *json.RawMessage `json:"advisor"`
	Model      string           `json:"model"`
	ToolChoice *json.RawMessage `json:"tool_choice"`
	Prefill    *string          `json:"prefill"`
}

// Report is what the client gave its caller in one turn.
type Report struct {
	Outcome    string   `json:"outcome"`
	Error      *Failure `json:"error,omitempty"`
	StopReason string   `json:"stop_reason,omitempty"`
	Text       string   `json:"text"`
	ToolCalls  []any    `json:"tool_calls"`
	Advice     []any    `json:"advice"`
	Usage      []any    `json:"usage"`

	toolCalls sync.Mutex
}

// Run notes that the client ran the tool, and returns its result. Calls may run in parallel.
func (r *Report) Run(tool Tool, input json.RawMessage) string {
	r.toolCalls.Lock()
	defer r.toolCalls.Unlock()
	r.ToolCalls = append(r.ToolCalls, map[string]any{"name": tool.Name, "input": input})
	return tool.Result
}

// Failure is the error that ended a turn.
type Failure struct {
	Status  int    `json:"status,omitempty"`
	Type    string `json:"type,omitempty"`
	Message string `json:"message"`
}

// Conversation plays a case turn by turn, and fills in each turn's report.
type Conversation interface {
	Play(Turn, *Report) *Failure
}

// Serve plays each case on a new conversation, until stdin closes.
func Serve(client, version string, supports []string, start func(Case) Conversation) error {
	// Stdout is for the protocol alone, so whatever the client prints goes to stderr.
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	os.Stdout = os.Stderr

	greeting := map[string]any{"protocol": 1, "client": client, "version": version, "supports": supports}
	if err := out.Encode(greeting); err != nil {
		return err
	}
	for {
		var c Case
		if err := in.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a case: %w", err)
		}
		if err := out.Encode(map[string]any{"id": c.ID, "turns": playCase(c, start(c))}); err != nil {
			return err
		}
	}
}

func playCase(c Case, conversation Conversation) []*Report {
	reports := []*Report{}
	for _, turn := range c.Turns {
		report := &Report{Outcome: "completed", ToolCalls: []any{}, Advice: []any{}, Usage: []any{}}
		reports = append(reports, report)
		if report.Error = conversation.Play(turn, report); report.Error != nil {
			report.Outcome = "error"
			if !c.ContinueAfterError {
				break
			}
		}
	}
	return reports
}
