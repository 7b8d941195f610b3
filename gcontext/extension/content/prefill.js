// Putting the vault's map in a new chat's message box, once, and never in the person's way. On Alt+Shift+R, the
// lines that bear on the draft take its place.
/* exported Prefill */

const MOST_FILLS = 3;

class Prefill {
  /** The path of the new chat on screen, or null when there is none. @type {string | null} */
  #path = null;
  /** Whether this conversation has had its turn. */
  #settled = false;
  #asking = false;
  #fills = 0;
  /** The box that was filled, until the person does anything. @type {HTMLElement | null} */
  #untouched = null;
  #wasPrivate = false;
  /** True in a temporary chat until the person does anything: sites carry drafts over, sometimes a moment late. */
  #guarding = false;

  /**
   * @param {ChatPage} page
   * @param {Markers} markers
   * @param {() => Promise<string | null>} fetchText
   * @param {(draft: string) => Promise<string | null>} recall
   */
  constructor(page, markers, fetchText, recall) {
    this.page = page;
    this.markers = markers;
    this.fetchText = fetchText;
    this.recall = recall;
    addEventListener("keydown", this.#noticeShortcut, true);
    for (const type of ["keydown", "pointerdown", "input"]) addEventListener(type, this.#noticePerson, true);
  }

  async update() {
    if (this.page.isPrivate !== this.#wasPrivate) this.#guarding = this.#wasPrivate = !this.#wasPrivate;
    if (this.#guarding) this.#withdraw();
    const path = this.#newChatPath();
    if (path !== this.#path) {
      if (path === null && this.#fills) this.#withdraw();
      this.#path = path;
      this.#settled = false;
      this.#fills = 0;
      this.#untouched = null;
    }
    if (this.#wasLostInRedraw()) this.#settled = false;
    if (this.#asking || !this.#emptyBox()) return;

    this.#asking = true;
    const text = await this.fetchText().finally(() => (this.#asking = false));
    // The person may have typed or moved on while the vault answered.
    const box = this.#emptyBox();
    if (!box || (text && !edit(box, "insertText", `${text}\n\n`))) return;
    this.#settled = true;
    this.#untouched = text ? box : null;
    this.#fills += text ? 1 : 0;
  }

  #newChatPath() {
    // With a prompt in its URL, the site fills the box itself and may send it at once.
    const prompted = /[?&](?:q|prompt)=/.test(location.search);
    return this.page.isNewChat && !this.page.isPrivate && !prompted ? location.pathname : null;
  }

  #emptyBox() {
    if (this.#settled || this.#path === null || this.#path !== this.#newChatPath()) return null;
    const box = this.page.composer();
    if (box && draftIn(box).includes(this.markers.start)) this.#settled = true; // the site kept an earlier draft
    return box && !draftIn(box) && !box.querySelector("img[src]") ? box : null;
  }

  /** Sites often replace their first message box as they finish loading, and our text goes with it. */
  #wasLostInRedraw() {
    const box = this.#untouched;
    return box && !box.checkVisibility() && draftIn(box) && this.#fills < MOST_FILLS;
  }

  /** @param {Event} event */
  #noticePerson = (event) => {
    this.#untouched = null;
    this.#guarding = false;
    if (this.#settled || this.#path === null || !(event.target instanceof Node)) return;
    const box = this.page.composer();
    if (box?.contains(event.target) && draftIn(box)) this.#settled = true;
  };

  /**
   * Only a real key press counts, or the site's own scripts could put questions to the vault.
   * @param {KeyboardEvent} event
   */
  #noticeShortcut = (event) => {
    const { isTrusted, repeat, altKey, shiftKey, ctrlKey, metaKey, code, target } = event;
    if (!isTrusted || repeat || !altKey || !shiftKey || ctrlKey || metaKey || code !== "KeyR") return;
    const box = this.page.composer();
    if (this.page.isPrivate || !(target instanceof Node) || !box?.contains(target)) return;
    event.preventDefault();
    this.#recallInto(box).catch(console.warn);
  };

  /** @param {HTMLElement} box */
  async #recallInto(box) {
    const path = location.pathname;
    const text = await this.recall(box instanceof HTMLTextAreaElement ? box.value : box.innerText);
    // The message may have been sent, or the person may have moved on, while the vault answered.
    if (!text || !draftIn(box) || path !== location.pathname || this.page.isPrivate) return;
    this.#withdraw();
    edit(box, "insertText", `${text}\n\n`, () => moveCaret(box, "start"));
    if (document.activeElement === box) moveCaret(box, "end");
  }

  /** Take our text back out of a box that now belongs to a temporary chat or to another conversation. */
  #withdraw() {
    const box = this.page.composer();
    if (!box || !draftIn(box).startsWith(this.markers.start)) return;
    const { end } = this.markers;
    edit(box, "delete", "", () => {
      if (box instanceof HTMLTextAreaElement) {
        box.setSelectionRange(0, box.value.indexOf(end) + end.length);
        return box.value.includes(end);
      }
      const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
      while (texts.nextNode()) {
        const at = texts.currentNode.textContent?.indexOf(end) ?? -1;
        if (at < 0) continue;
        if (draftIn(box).endsWith(end)) getSelection()?.selectAllChildren(box);
        else getSelection()?.setBaseAndExtent(box, 0, texts.currentNode, at + end.length);
        return true;
      }
      return false;
    });
  }
}

/** @param {HTMLElement} box */
function draftIn(box) {
  return (box instanceof HTMLTextAreaElement ? box.value : (box.textContent ?? "")).trim();
}

/**
 * @param {HTMLElement} box
 * @param {"start" | "end"} side
 */
function moveCaret(box, side) {
  if (box instanceof HTMLTextAreaElement) {
    const at = side === "start" ? 0 : box.value.length;
    box.setSelectionRange(at, at);
  } else {
    getSelection()?.collapse(box, side === "start" ? 0 : box.childNodes.length);
  }
  return true;
}

/**
 * Edit as typing does, which is the one way that every rich editor notices. Returns whether it happened.
 * @param {HTMLElement} box
 * @param {"insertText" | "delete"} command
 * @param {string} text
 * @param {() => boolean} select Selects what the command acts on, or declines.
 */
function edit(box, command, text, select = () => true) {
  const focused = document.activeElement;
  const selection = getSelection();
  const caret = selection?.rangeCount ? selection.getRangeAt(0).cloneRange() : null;
  box.focus();
  // The command goes to whatever has the focus, and an open dialog keeps it.
  const done = document.activeElement === box && select() && document.execCommand(command, false, text);
  if (focused !== box && (isEditor(focused) || focused instanceof HTMLInputElement)) {
    focused.focus();
    if (caret && focused.isContentEditable) {
      selection?.setBaseAndExtent(caret.startContainer, caret.startOffset, caret.endContainer, caret.endOffset);
    }
  }
  return done;
}
