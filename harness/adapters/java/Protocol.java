import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** The adapter's side of Mockvisor's protocol: greet, then answer each case with a report. */
final class Protocol {
  private static final ObjectMapper JSON =
      new ObjectMapper()
          .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
          .setDefaultPropertyInclusion(JsonInclude.Include.NON_NULL)
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  /** One conversation to play. The maps are in the API's own form, and null when absent. */
  record Case(
      String id,
      String baseUrl,
      String apiKey,
      String model,
      long maxTokens,
      boolean stream,
      String system,
      Map<String, Object> thinking,
      int maxRetries,
      long timeoutMs,
      long maxRequests,
      List<Tool> tools,
      List<Turn> turns,
      List<Map<String, Object>> serverTools,
      Boolean threads,
      boolean continueAfterError) {}

  record Tool(String name, String description, Map<String, Object> inputSchema, String result) {}

  record Turn(
      String user,
      Map<String, Object> advisor,
      String model,
      Map<String, Object> toolChoice,
      String prefill) {}

  record Failure(Integer status, String type, String message) {}

  /** What the client gave its caller in one turn. */
  static final class Report {
    public String outcome = "completed";
    public Failure error;
    public String stopReason;
    public String text = "";
    public final List<Object> toolCalls = new ArrayList<>();
    public final List<JsonNode> advice = new ArrayList<>();
    public final List<JsonNode> usage = new ArrayList<>();

    /** Notes that the client ran the tool, and returns its result. */
    String run(Tool tool, String inputJson) {
      try {
        toolCalls.add(Map.of("name", tool.name(), "input", JSON.readTree(inputJson)));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return tool.result();
    }
  }

  interface Conversation extends Closeable {
    /** Plays one turn and fills in its report. What it throws is the turn's error. */
    void play(Turn turn, Report report) throws Exception;

    Failure describe(Exception error);
  }

  /** Plays each case on a new conversation, until stdin closes. */
  static void serve(
      String client, String version, List<String> supports, Function<Case, Conversation> start)
      throws IOException {
    // Stdout is for the protocol alone, so whatever the client prints goes to stderr.
    var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));

    var greeting = Map.of("protocol", 1, "client", client, "version", version, "supports", supports);
    out.println(JSON.writeValueAsString(greeting));
    for (String line; (line = in.readLine()) != null; ) {
      if (!line.isBlank()) {
        Case testCase = JSON.readValue(line, Case.class);
        try (Conversation conversation = start.apply(testCase)) {
          List<Report> turns = play(testCase, conversation);
          out.println(JSON.writeValueAsString(Map.of("id", testCase.id(), "turns", turns)));
        }
      }
    }
    // A client may have left a thread behind.
    System.exit(0);
  }

  private static List<Report> play(Case testCase, Conversation conversation) {
    var reports = new ArrayList<Report>();
    for (Turn turn : testCase.turns()) {
      var report = new Report();
      reports.add(report);
      try {
        conversation.play(turn, report);
      } catch (Exception error) {
        error.printStackTrace();
        report.outcome = "error";
        report.error = conversation.describe(error);
        if (!testCase.continueAfterError()) {
          break;
        }
      }
    }
    return reports;
  }
}
