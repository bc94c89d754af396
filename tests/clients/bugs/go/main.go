// The bugs of Anthropic's Go SDK, against sandboxes of the fake at FAKE_URL.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

var ctx = context.Background()

// messages talks to a new sandbox, which plays these steps.
func messages(steps string) *anthropic.BetaMessageService {
	response, err := http.Post(os.Getenv("FAKE_URL")+"/_mock/sandboxes", "", strings.NewReader("otherwise: "+steps))
	var sandbox map[string]any
	if err != nil || json.NewDecoder(response.Body).Decode(&sandbox) != nil {
		panic("the fake made no sandbox")
	}
	client := anthropic.NewClient(option.WithBaseURL(sandbox["base_url"].(string)), option.WithAPIKey("dummy"))
	return &client.Beta.Messages
}

func ask() (params anthropic.BetaToolRunnerParams) {
	params.Model, params.MaxTokens = "claude-sonnet-5", 1000
	params.Messages = []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Hi."))}
	return params
}

func truncationSurfaced() bool {
	service := messages("[say: This is the whole answer., cut: {how: close, at: middle}]")
	stream := service.NewStreaming(ctx, ask().BetaMessageNewParams)
	last := ""
	for stream.Next() {
		last = stream.Current().Type
	}
	return stream.Err() == nil && last == "content_block_delta"
}

func noEmptyContent() bool {
	params := ask()
	params.DisableThread = true
	_, err := messages(`[say: "", say: Wait., stop: pause_turn, say: Done.]`).NewToolRunner(nil, params).RunToCompletion(ctx)
	return err != nil && strings.Contains(err.Error(), "must be non-empty")
}

func serverBlocksUnchanged() bool {
	var block anthropic.BetaContentBlockUnion
	served := `{"type": "advisor_tool_result", "tool_use_id": "srvtoolu_1", "content": {"type": "future_result", "note": "kept"}}`
	if json.Unmarshal([]byte(served), &block) != nil {
		return false
	}
	echoed, err := json.Marshal(block.ToParam())
	return err == nil && !strings.Contains(string(echoed), "kept")
}

func textReported() bool {
	service := messages("[say: Once., cut: {how: close, at: after_delta}, stop: pause_turn, say: Done.]")
	text := ""
	for events := range service.NewToolRunnerStreaming(nil, ask()).AllStreaming(ctx) {
		for event := range events {
			text += event.Delta.Text
		}
	}
	return text == "Once.Once.Done."
}

func toolCallsKept() bool {
	params := ask().BetaMessageNewParams
	params.Tools = []anthropic.BetaToolUnionParam{{OfTool: &anthropic.BetaToolParam{
		Name: "look", InputSchema: anthropic.BetaToolInputSchemaParam{Properties: map[string]any{}},
	}}}
	reply, err := messages("[tool: {name: look, input: {id: 9007199254740993}}]").New(ctx, params)
	if err != nil {
		return false
	}
	echoed, _ := json.Marshal(reply.Content[0].AsToolUse().ToParam())
	return strings.Contains(string(echoed), "9007199254740992")
}

func staleThinkingDropped() bool {
	service, params := messages("[think: Hm., say: Done.]\nprefix_mismatch: error"), ask()
	params.Model = "claude-opus-5-5"
	reply, err := service.New(ctx, params.BetaMessageNewParams)
	if err != nil {
		return false
	}
	params.Messages = append(params.Messages, reply.ToParam(), params.Messages[0])
	params.System = []anthropic.BetaTextBlockParam{{Text: "Be brief."}}
	_, err = service.NewToolRunner(nil, params).RunToCompletion(ctx)
	return err != nil && strings.Contains(err.Error(), "bound to a different conversation")
}

func requestSent() bool {
	params := ask().BetaMessageNewParams
	params.MaxTokens = 64000
	_, err := messages("[say: Yes.]").New(ctx, params)
	return err != nil && strings.Contains(err.Error(), "streaming is required")
}

func bug(name string, isShown bool) {
	fmt.Println(map[bool]string{true: "shown ", false: "GONE  "}[isShown], name)
}

func main() {
	bug("truncation_surfaced", truncationSurfaced())
	bug("no_empty_content", noEmptyContent())
	bug("server_blocks_unchanged", serverBlocksUnchanged())
	bug("tool_calls_kept__and__tool_calls_run", toolCallsKept())
	bug("stale_thinking_dropped", staleThinkingDropped())
	bug("text_reported", textReported())
	bug("request_sent", requestSent())
}
