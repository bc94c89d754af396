// The blocks that a sandbox has served, by which a block that comes back is known in any conversation.

import { differences } from "./changes.js";
import { isAnswered, servedBlocks } from "./history.js";

/** More than a server's transcript holds. It bounds a page that is left open. */
const MOST_SERVED = 50_000;
const MOST_VERSIONS = 64;

export class Served {
  /** Twins get the same ids, so an id may stand for several blocks. */
  #versions = new Map();
  #adviceByBlob = new Map();
  #callNames = new Map();

  add(exchange) {
    this.noteCalls(servedBlocks(exchange));
    for (const { block, hasId, key } of servedBlocks(exchange)) {
      const blob = block?.content?.encrypted_content;
      const advice = exchange.response.advice?.[block?.tool_use_id];
      if (blob && typeof advice === "string") remember(this.#adviceByBlob, blob, advice);
      if (!hasId) continue;
      const version = { block, number: exchange.number, isWhole: isAnswered(exchange) };
      const versions = this.#versions.get(key) ?? [];
      if (versions.some((other) => other.isWhole && differences(other.block, block).length === 0)) continue;
      remember(this.#versions, key, [...versions.slice(-MOST_VERSIONS), version]);
    }
  }

  /** Learns the names of the calls among these blocks, which may also come from a history made elsewhere. */
  noteCalls(blocks) {
    for (const { block } of blocks)
      if (block?.id && block.name) remember(this.#callNames, block.id, block.name);
  }

  nameOfCall(id) {
    return this.#callNames.get(id);
  }

  /** What the advisor said in a redacted result. A blob that was changed opens to nothing. */
  adviceIn(blob) {
    return this.#adviceByBlob.get(blob);
  }

  /** How a sent block differs from the nearest that was served with its id before this request. */
  changesTo({ block, key }, number) {
    const versions = (this.#versions.get(key) ?? []).filter((version) => version.number < number);
    const found = versions.map((version) => (version.isWhole ? differences(version.block, block) : []));
    return found.sort((left, right) => left.length - right.length)[0] ?? [];
  }
}

function remember(map, key, value) {
  map.set(key, value);
  if (map.size > MOST_SERVED) map.delete(map.keys().next().value);
}
