// Creates and updates elements. Whatever is not an element becomes a text node, so no text is ever read as markup.

/** Creates an element from "tag.class". Option `key` identifies it across updates, `on…` are handlers, `vars` are CSS variables. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const { key, vars = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  Object.assign(element, { key, handlers: {} });
  for (const [name, value] of Object.entries(vars)) element.style.setProperty(`--${name}`, value);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** Updates `parent` to show `children`. Reuses its elements, which preserves focus, selection and scrolling. */
export function update(parent, ...children) {
  const focused = document.activeElement;
  reconcile(parent, nodes(children));
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function nodes(children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  return shown.map((child) => (child instanceof Node ? child : new Text(child)));
}

function reconcile(parent, wanted) {
  const kind = (node) => `${node.nodeName} ${node.key ?? ""}`;
  const spare = Map.groupBy([...parent.childNodes], kind);
  const pairs = wanted.map((node) => [spare.get(kind(node))?.shift(), node]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  pairs.forEach(([old, node], index) => {
    if (old) patch(old, node);
    if (parent.childNodes[index] !== (old ?? node)) parent.insertBefore(old ?? node, parent.childNodes[index] ?? null);
  });
}

function patch(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue; // What the reader opened stays open.
    if (name === "style") old.style.cssText = value ?? "";
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of Object.keys({ ...old.handlers, ...node.handlers })) old[name] = node.handlers[name] ?? null;
  old.handlers = node.handlers;
  reconcile(old, [...node.childNodes]);
}
