# What `mockvisor explore` tries. A new variation is one row here.
#
# The variations of one group set off the same mistake, so their findings share the group's `cause` and `fix`.
# `vary` is an entry of a script's `vary`. `needs` and `offers` say which responses the API could send in this way.
# `plays` is `each` (a run for each response that fits, the default), `first` or `together` (one run for all of them).

- cause: deltas
  fix: Join the deltas exactly as they come, and parse a call's input only when its block has stopped.
  variations:
    - { id: tiny-deltas, about: each delta holds one character, needs: [stream], plays: together, vary: { wire: { delta_chars: 1 } } }
    - { id: one-delta, about: each block comes in one delta, needs: [stream], plays: together, vary: { wire: { delta_chars: 1000000 } } }

- cause: bytes
  fix: Decode the bytes with a streaming decoder, and keep an unfinished line for the next read.
  variations:
    - { id: small-writes, about: the bytes arrive a few at a time, plays: together, vary: { wire: { write_bytes: 7 } } }
    - { id: split-characters, about: a read ends inside a character, needs: [long_character], plays: together, vary: { wire: { split_characters: true } } }

- cause: gzip
  fix: Unpack a response by its `content-encoding`, or leave gzip out of `accept-encoding`.
  variations:
    - { id: gzip, about: the body is compressed, needs: [accepts_gzip], plays: together, vary: { wire: { gzip: true } } }

- cause: pings
  fix: Skip `ping` events, wherever they come.
  variations:
    - { id: pings, about: 'pings come before, inside and after each block', needs: [stream], plays: together, vary: { pings: true } }

- cause: unknown
  fix: Skip the events, deltas and fields that you do not know. The API adds them without a new version.
  variations:
    - { id: unknown-events, about: an event of a new type follows each block, needs: [stream], plays: together, vary: { wire: { unknown_events: true } } }
    - { id: unknown-deltas, about: a text block has a delta of a new type, needs: [stream, text], plays: together, vary: { wire: { unknown_deltas: true } } }
    - { id: unknown-fields, about: the message has a new field, plays: together, vary: { first: [extra: { future_field: { detail: Ignore this. } }] } }

- cause: thinking
  fix: Pick blocks by their `type`, never by their position. Send thinking back unchanged, also where its text is empty.
  variations:
    - { id: thinking, about: the model thinks before it answers, needs: [thinking], vary: { first: [think: Let me weigh this up.] } }
    - { id: empty-thinking, about: a thinking block with no text comes first, needs: [thinking, shown_thinking], vary: { first: [think: ''] } }

# Later groups consult the advisor too. This one comes first, so that a bug in any consultation shows here first.
- cause: server-call
  fix: Run only `tool_use` blocks. Send server calls and their results back unchanged, and expect advice to be plain or redacted.
  variations:
    - { id: advisor, about: the model consults the advisor first, offers: advisor, vary: { first: [advisor: { advice: Keep it simple. }] } }
    - id: search
      about: the model searches the web first
      offers: web_search
      vary: { first: [web_search: { query: background, results: [{ title: Background, url: 'https://example.com/' }] }] }
    - id: code-execution
      about: the model runs code first
      offers: code_execution
      vary:
        first:
          - server_tool:
              name: bash_code_execution
              input: { command: 'true' }
              result: { type: bash_code_execution_result, stdout: '', stderr: '', return_code: 0, content: [] }

- cause: text-before-call
  fix: Go through every block of a response by its `type`. Leave blank text out of the history.
  variations:
    - { id: words-before-call, about: a few words come before the call, needs: [bare_call], vary: { first: [say: One moment.] } }
    - { id: blank-before-call, about: a blank text block comes before the call, needs: [bare_call], vary: { first: [say: "\n\n"] } }
    # The API seldom sends this, and the probes disagree on whether it refuses to take it back.
    - { id: empty-before-call, about: an empty text block comes before the call, needs: [bare_call], only_warns: true, plays: first, vary: { first: [say: ''] } }
    - id: words-before-advisor
      about: the model says a few words and consults the advisor before it answers
      offers: advisor
      vary: { first: [say: One moment., advisor: { advice: Keep it simple. }] }
    - id: words-before-search
      about: the model says a few words and searches the web before it answers
      offers: web_search
      vary: { first: [say: One moment., web_search: { query: background }] }

- cause: server-error
  fix: A server tool's error is content, and the model goes on. Look at the `type` of a result before you read it.
  variations:
    - { id: advisor-overloaded, about: the advisor is overloaded, offers: advisor, plays: together, vary: { first: [advisor: { error: overloaded }] } }
    - { id: advisor-too-many-requests, about: the advisor is rate limited, offers: advisor, plays: together, vary: { first: [advisor: { error: too_many_requests }] } }
    - { id: advisor-prompt-too-long, about: the prompt is too long for the advisor, offers: advisor, plays: together, vary: { first: [advisor: { error: prompt_too_long }] } }
    - { id: advisor-execution-time-exceeded, about: the advisor runs out of time, offers: advisor, plays: together, vary: { first: [advisor: { error: execution_time_exceeded }] } }
    - { id: advisor-model-not-found, about: the advisor's model is not found, offers: advisor, plays: together, vary: { first: [advisor: { error: model_not_found }] } }
    - { id: advisor-unavailable, about: the advisor is unavailable, offers: advisor, plays: together, vary: { first: [advisor: { error: unavailable }] } }
    - id: advisor-max-uses-exceeded
      about: the model consults the advisor more often than `max_uses` allows
      offers: advisor
      exceeds_max_uses: true
      plays: together
      vary: { first: [advisor: { advice: Keep it simple. }] }
    - { id: search-error, about: a web search fails, offers: web_search, plays: together, vary: { first: [web_search: { query: background, error: unavailable }] } }
    - id: fetch-error
      about: a web fetch fails
      offers: web_fetch
      plays: together
      vary: { first: [server_tool: { name: web_fetch, input: { url: 'https://example.com/' }, error: url_not_accessible }] }

- cause: pause
  fix: On `pause_turn`, append the response and send the history again, with no new user message.
  variations:
    - { id: advisor-pause, about: the turn pauses at a call of the advisor, offers: advisor, vary: { first: [advisor: { advice: Keep it simple., pause: true }] } }
    - { id: search-pause, about: the turn pauses at a web search, offers: web_search, vary: { first: [web_search: { query: background, pause: true }] } }

- cause: pending-call
  fix: Answer only `tool_use` blocks, send the server call back as it came, and add no text while it is pending.
  variations:
    - { id: advisor-pending, about: a call of the advisor is pending beside the client's call, offers: advisor, needs: [call], vary: { pending: [advisor: { advice: Keep it simple. }] } }
    - { id: search-pending, about: a web search is pending beside the client's call, offers: web_search, needs: [call], vary: { pending: [web_search: { query: background }] } }

# A lasting fault ends after `times` attempts. Only a program with no limit on its retries makes that many.
- cause: http-error
  fix: Once the retries are spent, tell the user or exit with an error.
  variations:
    - { id: 400-lasting, about: the API answers 400 at every attempt, vary: { fail: 400, times: 12 } }
    - { id: 401-lasting, about: the API answers 401 at every attempt, vary: { fail: 401, times: 12 } }
    - { id: 402-lasting, about: the API answers 402 at every attempt, plays: first, vary: { fail: 402, times: 12 } }
    - { id: 403-lasting, about: the API answers 403 at every attempt, plays: first, vary: { fail: 403, times: 12 } }
    - { id: 404-lasting, about: the API answers 404 at every attempt, plays: first, vary: { fail: 404, times: 12 } }
    - { id: 413-lasting, about: the API answers 413 at every attempt, vary: { fail: 413, times: 12 } }
    - { id: 429-once, about: the API answers 429 once, vary: { fail: 429 } }
    - { id: 500-once, about: the API answers 500 once, vary: { fail: 500 } }
    - { id: 529-once, about: the API answers 529 once, vary: { fail: 529 } }
    - { id: 429-lasting, about: the API answers 429 at every attempt, vary: { fail: 429, times: 60 } }
    - { id: 500-lasting, about: the API answers 500 at every attempt, plays: first, vary: { fail: 500, times: 60 } }
    - { id: 504-lasting, about: the API answers 504 at every attempt, plays: first, vary: { fail: 504, times: 60 } }
    - { id: 529-lasting, about: the API answers 529 at every attempt, vary: { fail: 529, times: 60 } }

- cause: error-event
  fix: Treat `event:error` as a failed request, wherever in the stream it comes. Retry, or tell the user.
  variations:
    - { id: error-at-start, about: the stream's first event is an error, needs: [stream], vary: { cut: error } }
    - { id: error-in-text, about: an error event comes in the middle of the text, needs: [stream, text], vary: { cut: error, at: text } }
    - { id: error-in-call, about: an error event comes in the middle of a call, needs: [stream, call], vary: { cut: error, at: call } }
    - { id: error-at-end, about: an error event follows the last block, needs: [stream], vary: { cut: error, at: end } }
    - { id: error-lasting, about: the stream's first event is an error at every attempt, needs: [stream], plays: first, vary: { cut: error, times: 60 } }

- cause: close
  fix: A response that ends before its stop reason has failed, though the connection closed cleanly. Retry, or tell the user.
  variations:
    - { id: close-at-start, about: the stream closes before its first event, needs: [stream], vary: { cut: close } }
    - { id: close-in-text, about: the stream closes in the middle of the text, needs: [stream, text], vary: { cut: close, at: text } }
    - { id: close-in-event, about: the stream closes in the middle of an event, needs: [stream, text], plays: first, vary: { cut: close, at: event } }
    - { id: close-in-call, about: the stream closes in the middle of a call, needs: [stream, call], vary: { cut: close, at: call } }
    - { id: close-at-end, about: the stream closes after the last block, needs: [stream], vary: { cut: close, at: end } }
    - { id: close-before-stop, about: the stream closes before `message_stop`, needs: [stream], vary: { cut: close, at: after_delta } }
    - { id: close-lasting, about: the stream closes in the middle of the text at every attempt, needs: [stream, text], vary: { cut: close, at: text, times: 60 } }
    - { id: reset-in-text, about: the connection is reset in the middle of the text, needs: [stream, text], vary: { cut: reset, at: text } }
    - { id: reset-in-call, about: the connection is reset in the middle of a call, needs: [stream, call], vary: { cut: reset, at: call } }
    - { id: close-in-body, about: the connection closes in the middle of the body, needs: [whole_body], vary: { cut: close } }
    - { id: reset-in-body, about: the connection is reset in the middle of the body, needs: [whole_body], vary: { cut: reset } }

- cause: max_tokens
  fix: Look at `stop_reason`. After `max_tokens`, ask for the rest or say that the answer was cut, and run no call.
  variations:
    - { id: max-tokens-in-text, about: '`max_tokens` cuts the text', needs: [text], vary: { stop: max_tokens, at: text } }
    - { id: max-tokens-in-call, about: '`max_tokens` cuts a call before its last value', needs: [call], vary: { stop: max_tokens, at: call } }
    - { id: max-tokens-in-call-end, about: '`max_tokens` cuts a call after a value', needs: [call], vary: { stop: max_tokens, at: call_end } }

- cause: refusal
  fix: Look at `stop_reason`. After `refusal`, tell the user, run no call, and keep an empty reply out of the history.
  variations:
    - { id: refusal, about: the model refuses at every attempt, vary: { stop: refusal, times: 12 } }
    - { id: refusal-in-text, about: the model refuses in the middle of its text, needs: [text], vary: { stop: refusal, at: text } }
    - { id: refusal-after-call, about: the model refuses after it has written a call, needs: [call], vary: { stop: refusal, at: end } }

- cause: empty
  fix: A response can have no content. Ask again a few times or tell the user, and add no empty text to the history.
  variations:
    - { id: empty-once, about: the response is empty once, needs: [free_form], vary: { stop: end_turn } }
    - { id: empty-lasting, about: the response is empty at every attempt, needs: [free_form], vary: { stop: end_turn, times: 60 } }
