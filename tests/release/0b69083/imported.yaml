otherwise:
  - raw:
      type: server_tool_use
      id: srvtoolu_01SrDVoDb2itHTcruDAVaFQ2
      name: advisor
      input: {}
  - raw:
      type: advisor_tool_result
      tool_use_id: srvtoolu_01SrDVoDb2itHTcruDAVaFQ2
      content:
        type: advisor_redacted_result
        encrypted_content: EpwBCioIFRgCIiQwMDAwMDAwMC0wMDAwLTQwMDAtODAwMC0wMDAwMDAwMDAwMDASDNJiAsweGufig6Qj9hoMz5FJGAwKC45Qb6hVIjD2YaeDDIZl8jADsNAyeiaQYbPlPxSokGAC1Fk+A7whOuXWoEgGIlsp/L1CmcznAq0qIGE0YA4kqF5cWX4+xl1ouPSKUazFl4Zqt7jxe4m4ZAH/GAk=
  - raw:
      type: tool_use
      id: toolu_013t5rndahqTUxnDn5YyvVAi
      name: deploy
      input:
        version: "7"
      caller:
        type: direct
  - extra:
      id: msg_011Cha2DyqDs4QubRN6QzHBt
  - usage:
      input_tokens: 60
      output_tokens: 58
      cache_read_input_tokens: 1116
      cache_creation_input_tokens: 1116
      output_tokens_details:
        thinking_tokens: 0
      server_tool_use:
        web_search_requests: 0
        web_fetch_requests: 0
      inference_geo: global
      iterations:
        - input_tokens: 3
          output_tokens: 27
          cache_creation_input_tokens: 1116
        - advisor: claude-opus-5
          input_tokens: 2396
          output_tokens: 5
        - input_tokens: 57
          output_tokens: 31
          cache_read_input_tokens: 1116
  - say: Version 7 is live.
  - extra:
      id: msg_011Cha2DyqDr1wmr68HPtJgB
  - usage:
      input_tokens: 118
      output_tokens: 6
      cache_read_input_tokens: 1116
      cache_creation_input_tokens: 0
      output_tokens_details:
        thinking_tokens: 0
      inference_geo: global
      iterations:
        - input_tokens: 118
          output_tokens: 6
          cache_read_input_tokens: 1116
