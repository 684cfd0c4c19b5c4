// Modal dialogs. They are outside every live region, so no update disturbs them.

import { h } from "../core/dom.js";
import { form, submit } from "./forms.js";

const closeButton = (text) => h("button", { type: "button", onclick: ({ target }) => target.closest("dialog").close() }, text);

function open(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.body.appendChild(dialog).showModal();
  return dialog;
}

export const infoDialog = (title, content, ...actions) => void open(title, content, h(".actions", closeButton("Close"), actions));

/** Opens a dialog with a form, and closes it once `act` succeeds. */
export function formDialog(title, content, verb, act, kind = ".primary") {
  const finish = async (values) => {
    await act(values);
    dialog.close();
  };
  const dialog = open(title, form(".stack", finish, content, [closeButton("Cancel"), submit(verb, {}, kind)]));
}

export const confirm = (title, consequence, verb, act) => formDialog(title, h("p", consequence), verb, act, ".danger");
