// The buttons that save what a sandbox has played as a script.

import { el, setText } from "../view/dom.js";

export class SaveButtons {
  #all = document.getElementById("save-all");
  #one = document.getElementById("save-one");
  #problem = document.getElementById("unsaved");
  #selection;

  constructor() {
    this.#all.addEventListener("click", () => this.#save());
    this.#one.addEventListener("click", () => this.#save(this.#selection.conversation));
  }

  draw(selection) {
    if (selection?.conversation !== this.#selection?.conversation) setText(this.#problem, "");
    this.#selection = selection;
    this.#all.hidden = !["open", "closed"].includes(selection?.sandbox.state);
    this.#one.hidden = this.#all.hidden || selection.sandbox.conversations.all.length < 2;
  }

  async #save(conversation) {
    try {
      const href = URL.createObjectURL(await this.#selection.sandbox.script(conversation));
      el("a", { href, download: "played.yaml" }).click();
      URL.revokeObjectURL(href);
      setText(this.#problem, "");
    } catch (error) {
      setText(this.#problem, `Nothing was saved: ${error.message}`);
    }
  }
}
