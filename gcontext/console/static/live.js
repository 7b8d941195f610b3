// An element with data-poll follows its address. Only what differs is touched, so focus and selections stay.
import { all, parse, request } from "./common.js";

const PATIENCE_MS = 4000;

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || !old.attributes || old.id !== fresh.id) return old.replaceWith(fresh);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.hasAttribute("data-rows") && isInUse(old)) return addRows(old, fresh);
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const known = new Map([...old.children].map((child) => [child.id, child]));
  wanted.forEach((node, position) => {
    while (node.id && known.has(node.id) && !old.childNodes[position].id) old.childNodes[position].remove();
    const present = old.childNodes[position];
    const match = node.id ? known.get(node.id) : present && !present.id && present;
    if (match !== present || !match) old.insertBefore(match || node, present ?? null);
    if (match) update(match, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

/** While a list is being read, its rows keep their order and none is dropped. New ones go on top. */
function addRows(old, fresh) {
  const known = new Map([...old.children].map((row) => [row.id, row]));
  const rows = [...fresh.children];
  old.prepend(...rows.filter((row) => !known.has(row.id)));
  for (const row of rows) if (known.has(row.id)) update(known.get(row.id), row);
}

const usedRow = (list) =>
  [...list.children].find((row) => row.matches(":focus-within, :hover") || (!getSelection().isCollapsed && getSelection().containsNode(row, true)));
const isInUse = (list) => scrollY > 0 || Boolean(usedRow(list));

function follow(watched, fresh) {
  const list = watched.querySelector("[data-rows]");
  const inView = (row) => row.getBoundingClientRect().bottom > 0;
  const anchor = list && isInUse(list) && [usedRow(list), ...list.children].find((row) => row && inView(row));
  const bottom = anchor && anchor.getBoundingClientRect().bottom;
  update(watched, fresh);
  if (!anchor) return;
  const moved = anchor.getBoundingClientRect().bottom - bottom;
  document.body.style.minHeight = `${scrollY + moved + innerHeight}px`; // a short page couldn't scroll that far
  scrollBy(0, moved);
}

function showConnected(watched, isConnected) {
  for (const tag of all("[data-connected]", watched)) tag.hidden = tag.dataset.connected !== String(isConnected);
}

async function poll() {
  for (const watched of document.hidden ? [] : all("[data-poll]")) {
    try {
      const response = await request(watched.dataset.poll, { signal: AbortSignal.timeout(PATIENCE_MS) });
      const fresh = response.status === 200 && parse(await response.text()).getElementById(watched.id);
      if (fresh && watched.isConnected) follow(watched, fresh);
      showConnected(watched, true);
    } catch {
      showConnected(watched, false);
    }
  }
  setTimeout(poll, 1000);
}
setTimeout(poll, 1000);
