// @ts-check
// Builds and updates elements. Every string becomes a text node.

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Changes only what differs, so that selected text stays selected and animations run on.
 * @param {Element} parent @param {(Node | string)[]} children
 */
export function fill(parent, ...children) {
  children.forEach((child, index) => {
    const [old, fresh] = [parent.childNodes[index], typeof child === "string" ? new Text(child) : child];
    if (!old) parent.append(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) fill(old, ...fresh.childNodes);
    else old.replaceWith(fresh);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** Messages mark names and commands with backticks. @param {string} text */
export const prose = (text) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));
