// Agents & MCP. The page can hold secrets that are shown once, so turning a list's page replaces that list alone.
import { all, byId, notify, on, parse, request } from "./common.js";

on("click", "[data-pages] .pager a", async (link, event) => {
  event.preventDefault();
  const list = link.closest("[data-pages]");
  const name = list.dataset.pages;
  const number = new URL(link.href).searchParams.get(name);
  const address = new URL(link.pathname + location.search, location.href);
  address.searchParams.set(name, number);
  try {
    const fresh = parse(await (await request(address)).text()).getElementById(list.id);
    byId(list.id).replaceWith(fresh);
    history.replaceState(null, "", `${address}#${name}`);
    for (const field of all(`input[type=hidden][name=${name}]`)) field.value = number;
    (fresh.querySelector(`.pager [rel=${link.rel}]`) ?? fresh.querySelector(".pager a"))?.focus();
  } catch (error) {
    notify(error.message, "bad");
  }
});

on("input", "#link-client", (field) => (byId("link-name").textContent = field.value.trim()));
