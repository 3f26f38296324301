// The inbox. This view renders and forwards key presses; the key bindings are in Python.
views.deck = ({ send, children }) => {
  const ALIASES = { ArrowDown: "j", ArrowUp: "k", " ": "x", z: "u" };
  const KEYS = ["j", "k", "a", "r", "s", "m", "e", "g", "d", "o", "x", "u", "*", "Enter", "Escape"];
  const [list, card, commands, footer] = [h("div.queue"), h("div.candidate"), h("div.inline.commands"), h("div.spread.hints")];
  const layout = h("div.review", null, list, card);
  const el = h("div.deck", { tabindex: 0, "aria-label": "Candidates", onkeydown });
  const createKeyHint = (name) => h("kbd", { "aria-hidden": "true" }, name);
  const sendKey = (name) => (el.focus({ preventScroll: true }), send("key", name));
  const scrollIntoView = () => el.scrollIntoView({ block: "nearest" });
  let pendingDialog;

  function onkeydown(event) {
    const name = ALIASES[event.key] ?? event.key;
    if (event.ctrlKey || event.metaKey || event.altKey || !KEYS.includes(name)) return;
    if (event.target !== el && (event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    event.stopPropagation();
    // Ignore key repeat (except navigation) and keys typed while a dialog is opening:
    // both would approve or reject candidates that the user has not seen.
    if (pendingDialog || (event.repeat && name !== "j" && name !== "k")) return;
    scrollIntoView();
    const acknowledged = sendKey(name);
    if (name === "e" || name === "m") pendingDialog = acknowledged.then(() => (pendingDialog = null));
  }

  function renderRow(node, { id, text, flags, suggestion }) {
    const createClickHandler = (event) => (click) => (click.stopPropagation(), el.focus({ preventScroll: true }), scrollIntoView(), send(event, id));
    return h(
      "div.entry",
      { "aria-selected": String(id === node.current), onclick: createClickHandler("open") },
      h("input", { type: "checkbox", tabindex: -1, "aria-label": "Select card", checked: node.ticked.includes(id), onclick: createClickHandler("tick") }),
      h(suggestion === "reject" ? "span.summary.muted" : "span.summary", null, text),
      h("div.flags", null, flags.map(([label, tone]) => createBadge(label, tone))),
    );
  }

  // Take the focus in the app only. In a notebook that would interrupt typing in a cell.
  queueMicrotask(() => el.closest(".u-shell") && el.focus({ preventScroll: true }));

  // New candidates are most likely when the window regains the focus.
  const reload = () => send("look");
  addEventListener("focus", reload);

  return {
    el,
    remove: () => removeEventListener("focus", reload),
    errorBelow: true,
    update(node) {
      const renderCommand = ({ key: name, label, suggested }) =>
        createButton([label, createKeyHint(suggested ? `${name} ↵` : name)], () => sendKey(name), suggested ? "primary" : "", { tabindex: -1 });
      setChildren(commands, node.commands.map(renderCommand));
      if (!node.rows.length) return setChildren(el, children(node), commands);
      setChildren(list, h("div.caption", null, node.summary), node.rows.map((candidate) => renderRow(node, candidate)));
      setChildren(card, h("small.muted.probability", null, node.chance), children(node));
      setChildren(layout, list, card, commands);
      setChildren(
        footer,
        h("span.keys", null, createKeyHint("j"), createKeyHint("k"), " move ", createKeyHint("↵"), " as suggested ", createKeyHint("x"), " select ", createKeyHint("*"), " all"),
        h("span.unfocused", null, "Click a card to use the keyboard."),
        h("span", null, node.agreement),
      );
      setChildren(el, layout, footer);
    },
  };
};

// Starts mining the history, and polls the background job for its progress.
views.mining = ({ send }) => {
  const POLL_MILLISECONDS = 400;
  const [el, label, bar] = [h("div.mining"), h("span.muted"), h("progress")];
  const button = createButton("Find lessons in past conversations", () => send("start"), "primary");
  let isRunning = false;
  let pendingPoll;
  const timer = setInterval(() => {
    if (isRunning) pendingPoll ??= send("poll").then(() => (pendingPoll = null));
  }, POLL_MILLISECONDS);

  return {
    el,
    remove: () => clearInterval(timer),
    update({ progress }) {
      isRunning = Boolean(progress);
      if (!isRunning) return setChildren(el, button);
      label.textContent = progress.label;
      if (progress.total) bar.value = progress.done / progress.total;
      else bar.removeAttribute("value");
      setChildren(el, bar, label);
    },
  };
};
