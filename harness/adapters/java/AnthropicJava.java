import com.anthropic.client.AnthropicClient;
import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.anthropic.core.ObjectMappers;
import com.anthropic.core.Timeout;
import com.anthropic.errors.AnthropicServiceException;
import com.anthropic.helpers.BetaMessageAccumulator;
import com.anthropic.helpers.BetaRunnableTool;
import com.anthropic.helpers.BetaToolRunner;
import com.anthropic.models.beta.messages.BetaContentBlock;
import com.anthropic.models.beta.messages.BetaMessage;
import com.anthropic.models.beta.messages.BetaMessageParam;
import com.anthropic.models.beta.messages.BetaThinkingConfigParam;
import com.anthropic.models.beta.messages.BetaTool;
import com.anthropic.models.beta.messages.BetaToolChoice;
import com.anthropic.models.beta.messages.BetaToolResultBlockParam;
import com.anthropic.models.beta.messages.BetaToolUnion;
import com.anthropic.models.beta.messages.MessageCreateParams;
import com.anthropic.models.beta.messages.ToolRunnerCreateParams;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Anthropic's Java SDK, on its tool runner and message accumulator. */
public final class AnthropicJava implements Protocol.Conversation {
  private static final ObjectMapper SDK_JSON = ObjectMappers.jsonMapper();

  /** Found by name, so that this also compiles against releases without threads. */
  private static final Optional<Method> SET_THREAD =
      Arrays.stream(ToolRunnerCreateParams.Builder.class.getMethods())
          .filter(method -> method.getName().equals("thread"))
          .findAny();

  private final Protocol.Case testCase;
  private final AnthropicClient client;
  private List<BetaMessageParam> history = List.of();
  /** The runner's history ends with its last request, so the caller adds the reply. */
  private BetaMessage lastReply;
  /** The SDK leaves betas to its caller, whom the docs tell to keep this one after the tool is gone. */
  private boolean needsBeta;

  private AnthropicJava(Protocol.Case testCase) {
    this.testCase = testCase;
    var timeout = Timeout.builder().read(Duration.ofMillis(testCase.timeoutMs())).build();
    client =
        AnthropicOkHttpClient.builder()
            .baseUrl(testCase.baseUrl())
            .apiKey(testCase.apiKey())
            .maxRetries(testCase.maxRetries())
            .timeout(timeout)
            .build();
  }

  @Override
  public void close() {
    client.close();
  }

  @Override
  public void play(Protocol.Turn turn, Protocol.Report report) throws ReflectiveOperationException {
    var params =
        ToolRunnerCreateParams.builder()
            .initialMessageParams(params(turn, report))
            .maxIterations(testCase.maxRequests());
    if (SET_THREAD.isPresent() && testCase.threads() != null) {
      SET_THREAD.get().invoke(params, testCase.threads());
    }
    BetaToolRunner runner = client.beta().messages().toolRunner(params.build());
    try {
      if (testCase.stream()) {
        for (var response : runner.streaming()) {
          var accumulator = BetaMessageAccumulator.create();
          response.stream().forEach(accumulator::accumulate);
          record(accumulator.message(), report);
        }
      } else {
        runner.forEach(message -> record(message, report));
      }
    } catch (RuntimeException error) {
      lastReply = null;
      throw error;
    } finally {
      history = runner.params().messages();
    }
  }

  private MessageCreateParams params(Protocol.Turn turn, Protocol.Report report) {
    var params =
        MessageCreateParams.builder()
            .model(Objects.requireNonNullElse(turn.model(), testCase.model()))
            .maxTokens(testCase.maxTokens())
            .messages(history);
    Optional.ofNullable(lastReply).ifPresent(params::addMessage);
    params.addUserMessage(turn.user());
    Optional.ofNullable(turn.prefill()).ifPresent(params::addAssistantMessage);
    Optional.ofNullable(testCase.system()).ifPresent(params::system);
    typed(testCase.thinking(), BetaThinkingConfigParam.class).ifPresent(params::thinking);
    typed(turn.toolChoice(), BetaToolChoice.class).ifPresent(params::toolChoice);

    testCase.tools().forEach(tool -> params.addTool(runnable(tool, report)));
    for (Object tool : Objects.requireNonNullElse(testCase.serverTools(), List.of())) {
      typed(tool, BetaToolUnion.class).ifPresent(params::addTool);
    }
    typed(turn.advisor(), BetaToolUnion.class).ifPresent(params::addTool);
    needsBeta |= turn.advisor() != null;
    if (needsBeta) {
      params.addBeta("advisor-tool-2026-03-01");
    }
    return params.build();
  }

  private static <T> Optional<T> typed(Object json, Class<T> type) {
    return Optional.ofNullable(json).map(value -> SDK_JSON.convertValue(value, type));
  }

  private static BetaRunnableTool runnable(Protocol.Tool tool, Protocol.Report report) {
    var definition =
        BetaTool.builder()
            .name(tool.name())
            .description(tool.description())
            .inputSchema(SDK_JSON.convertValue(tool.inputSchema(), BetaTool.InputSchema.class))
            .build();
    return BetaRunnableTool.of(
        definition, input -> BetaToolResultBlockParam.Content.ofString(report.run(tool, input)));
  }

  private void record(BetaMessage message, Protocol.Report report) {
    lastReply = message;
    report.stopReason = message.stopReason().map(Object::toString).orElse(null);
    report.usage.add(SDK_JSON.valueToTree(message.usage()));
    for (BetaContentBlock block : message.content()) {
      block.text().ifPresent(text -> report.text += text.text());
      block
          .advisorToolResult()
          .ifPresent(result -> report.advice.add(SDK_JSON.valueToTree(result._content())));
    }
  }

  @Override
  public Protocol.Failure describe(Exception error) {
    if (error instanceof AnthropicServiceException refusal) {
      String type = SDK_JSON.<JsonNode>valueToTree(refusal.body()).at("/error/type").textValue();
      return new Protocol.Failure(refusal.statusCode(), type, error.toString());
    }
    return new Protocol.Failure(null, null, error.toString());
  }

  public static void main(String[] args) throws IOException {
    var supports =
        new ArrayList<>(
            List.of(
                "stream", "tools", "thinking", "retries", "timeout", "advice", "usage", "server_tools",
                "model_per_turn", "tool_choice", "prefill", "max_requests"));
    SET_THREAD.ifPresent(method -> supports.add("threads"));
    String version = AnthropicClient.class.getPackage().getImplementationVersion();
    Protocol.serve("anthropic-java", version, supports, AnthropicJava::new);
  }
}
