// Anthropic's Go SDK, on its tool runner.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log"
	"reflect"
	"runtime/debug"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"
)

type conversation struct {
	Case
	client  anthropic.Client
	history []anthropic.BetaMessageParam
	betas   []anthropic.AnthropicBeta
}

func start(c Case) Conversation {
	return &conversation{Case: c, client: anthropic.NewClient(
		option.WithBaseURL(c.BaseURL), option.WithAPIKey(c.APIKey), option.WithMaxRetries(c.MaxRetries),
	)}
}

func (c *conversation) Play(turn Turn, report *Report) *Failure {
	c.history = append(c.history, anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(turn.User)))
	if turn.Prefill != nil {
		prefill := map[string]string{"role": "assistant", "content": *turn.Prefill}
		c.history = append(c.history, param.Override[anthropic.BetaMessageParam](prefill))
	}
	if turn.Advisor != nil {
		// The SDK leaves betas to its caller, whom the docs tell to keep this one after the tool is gone.
		c.betas = []anthropic.AnthropicBeta{"advisor-tool-2026-03-01"}
	}
	var tools []anthropic.BetaTool
	for _, tool := range c.Tools {
		tools = append(tools, runnable(tool, report))
	}
	if c.Stream {
		return describe(c.runStreamed(tools, c.params(turn), report))
	}
	return describe(c.run(tools, c.params(turn), report))
}

func (c *conversation) run(tools []anthropic.BetaTool, params anthropic.BetaToolRunnerParams, report *Report) error {
	runner := c.client.Beta.Messages.NewToolRunner(tools, params)
	defer func() { c.history = runner.Messages() }()
	for message, err := range runner.All(context.Background()) {
		if err != nil {
			return err
		}
		record(message, report)
	}
	return nil
}

func (c *conversation) runStreamed(tools []anthropic.BetaTool, params anthropic.BetaToolRunnerParams, report *Report) error {
	runner := c.client.Beta.Messages.NewToolRunnerStreaming(tools, params)
	defer func() { c.history = runner.Messages() }()
	for events, err := range runner.AllStreaming(context.Background()) {
		if err != nil {
			return err
		}
		previous := runner.LastMessage()
		for _, err := range events {
			if err != nil {
				return err
			}
		}
		// The last round only finds that there is nothing more to send.
		if message := runner.LastMessage(); message != previous {
			record(message, report)
		}
	}
	return nil
}

func (c *conversation) params(turn Turn) anthropic.BetaToolRunnerParams {
	params := anthropic.BetaToolRunnerParams{MaxIterations: c.MaxRequests}
	params.Model = anthropic.Model(cmp.Or(turn.Model, c.Model))
	params.MaxTokens = c.MaxTokens
	params.Messages = c.history
	params.Betas = c.betas
	for _, tool := range c.ServerTools {
		params.Tools = append(params.Tools, param.Override[anthropic.BetaToolUnionParam](tool))
	}
	if turn.Advisor != nil {
		params.Tools = append(params.Tools, param.Override[anthropic.BetaToolUnionParam](*turn.Advisor))
	}
	if turn.ToolChoice != nil {
		params.ToolChoice = param.Override[anthropic.BetaToolChoiceUnionParam](*turn.ToolChoice)
	}
	if c.Thinking != nil {
		params.Thinking = param.Override[anthropic.BetaThinkingConfigParamUnion](*c.Thinking)
	}
	if c.System != "" {
		params.System = []anthropic.BetaTextBlockParam{{Text: c.System}}
	}
	if field := disableThread(&params); field.IsValid() && c.Threads != nil {
		field.SetBool(!*c.Threads)
	}
	return params
}

// disableThread finds the field by name, so that this also compiles against releases without threads.
func disableThread(params *anthropic.BetaToolRunnerParams) reflect.Value {
	return reflect.ValueOf(params).Elem().FieldByName("DisableThread")
}

func runnable(tool Tool, report *Report) anthropic.BetaTool {
	type result = anthropic.BetaToolResultBlockParamContentUnion
	schema := param.Override[anthropic.BetaToolInputSchemaParam](tool.InputSchema)
	return toolrunner.NewBetaTool(tool.Name, tool.Description, schema,
		func(_ context.Context, input json.RawMessage) (result, error) {
			return result{OfText: &anthropic.BetaTextBlockParam{Text: report.Run(tool, input)}}, nil
		})
}

func record(message *anthropic.BetaMessage, report *Report) {
	report.StopReason = string(message.StopReason)
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			report.Text += block.Text
		case "advisor_tool_result":
			report.Advice = append(report.Advice, json.RawMessage(cmp.Or(block.JSON.Content.Raw(), "null")))
		}
	}
	usage := map[string]any{
		"input_tokens":                message.Usage.InputTokens,
		"output_tokens":               message.Usage.OutputTokens,
		"cache_creation_input_tokens": message.Usage.CacheCreationInputTokens,
		"cache_read_input_tokens":     message.Usage.CacheReadInputTokens,
	}
	var iterations []json.RawMessage
	for _, iteration := range message.Usage.Iterations {
		iterations = append(iterations, json.RawMessage(iteration.RawJSON()))
	}
	if iterations != nil {
		usage["iterations"] = iterations
	}
	report.Usage = append(report.Usage, usage)
}

func describe(err error) *Failure {
	if err == nil {
		return nil
	}
	failure := &Failure{Message: err.Error()}
	var refusal *anthropic.Error
	if errors.As(err, &refusal) {
		failure.Status, failure.Type = refusal.StatusCode, string(refusal.Type())
	}
	return failure
}

func sdkVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if strings.Contains(module.Path, "anthropic-sdk-go") {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return "unknown"
}

func main() {
	// No "timeout": the SDK can limit a whole request, but not a silence.
	supports := []string{
		"stream", "tools", "thinking", "retries", "advice", "usage", "server_tools",
		"model_per_turn", "tool_choice", "prefill", "max_requests",
	}
	if disableThread(&anthropic.BetaToolRunnerParams{}).IsValid() {
		supports = append(supports, "threads")
	}
	if err := Serve("anthropic-go", sdkVersion(), supports, start); err != nil {
		log.Fatal(err)
	}
}
