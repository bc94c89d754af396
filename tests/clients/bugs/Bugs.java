import com.anthropic.client.AnthropicClient;
import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.anthropic.errors.BadRequestException;
import com.anthropic.models.beta.messages.MessageCreateParams;
import com.anthropic.models.beta.messages.ToolRunnerCreateParams;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** The bugs of Anthropic's Java SDK, against sandboxes of the fake at FAKE_URL. */
public final class Bugs {
  /** Talks to a new sandbox, which plays these steps. */
  static AnthropicClient client(String steps) throws Exception {
    var request =
        HttpRequest.newBuilder(URI.create(System.getenv("FAKE_URL") + "/_mock/sandboxes"))
            .version(HttpClient.Version.HTTP_1_1)
            .POST(HttpRequest.BodyPublishers.ofString("otherwise: " + steps));
    var sandbox = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
    String url = new ObjectMapper().readTree(sandbox.body()).get("base_url").asText();
    return AnthropicOkHttpClient.builder().baseUrl(url).apiKey("dummy").build();
  }

  static boolean noEmptyContent() throws Exception {
    var ask = MessageCreateParams.builder().model("claude-sonnet-5").maxTokens(1000).addUserMessage("Hi.");
    var params = ToolRunnerCreateParams.builder().initialMessageParams(ask.build()).thread(false);
    var client = client("[say: '', say: Wait., stop: pause_turn, say: Done.]");
    try {
      client.beta().messages().toolRunner(params.build()).forEach(message -> {});
      return false;
    } catch (BadRequestException refusal) {
      return refusal.getMessage().contains("must be non-empty");
    }
  }

  static boolean staleThinkingDropped() throws Exception {
    var messages = client("[think: Hm., say: Done.]\nprefix_mismatch: error").beta().messages();
    var ask = MessageCreateParams.builder().model("claude-opus-5-5").maxTokens(1000).addUserMessage("Hi.");
    ask.addMessage(messages.create(ask.build())).addUserMessage("More.").system("Be brief.");
    try {
      messages.toolRunner(ask.build()).forEach(message -> {});
      return false;
    } catch (BadRequestException refusal) {
      return refusal.getMessage().contains("bound to a different conversation");
    }
  }

  public static void main(String[] args) throws Exception {
    System.out.println((noEmptyContent() ? "shown  " : "GONE   ") + "no_empty_content");
    System.out.println((staleThinkingDropped() ? "shown  " : "GONE   ") + "stale_thinking_dropped");
    System.exit(0);
  }
}
