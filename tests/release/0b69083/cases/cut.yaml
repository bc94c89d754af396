client: { max_tokens: 8 }
otherwise:
  - say: This answer is far too long for the limit that the client has set, so it is cut somewhere in the middle.
