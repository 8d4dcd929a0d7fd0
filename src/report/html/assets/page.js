// The theme, the copy buttons and the list of findings.

"use strict";

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T[]}
 */
function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
function one(selector, type) {
  const element = document.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`the page has no ${selector}`);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

/**
 * Copies the element after the button, or selects it where the browser keeps the clipboard shut.
 * @param {HTMLElement} button
 */
async function copyNext(button) {
  const source = button.nextElementSibling;
  if (!(source instanceof HTMLElement)) return;
  const label = (button.dataset.label ??= button.textContent ?? "");
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    source.hidden = false;
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

/** The finding that the address names: `#finding-ID` or the bare `#ID`, with `/graph` after it for its route. */
function linkedFinding() {
  const [name, view] = location.hash.slice(1).split("/");
  const id = name.replace(/^finding-/, "");
  const article = all(".finding", HTMLElement).find((it) => it.dataset.ids?.split(" ").includes(id));
  const isUnknown = !article && name !== "" && !document.getElementById(name);
  return { id, article, isUnknown, isInGraph: view === "graph" };
}

/** Shows one finding at a time, and keeps it in the address so that it can be linked to. */
function setUpFindings() {
  const [tabs, articles] = [all("#finding-list a", HTMLAnchorElement), all(".finding", HTMLElement)];
  /** @param {number} chosen */
  const show = (chosen) => {
    articles.forEach((article, index) => article.classList.toggle("shown", index === chosen));
    tabs.forEach((tab, index) => {
      tab.ariaCurrent = String(index === chosen);
      tab.tabIndex = index === Math.max(chosen, 0) ? 0 : -1;
    });
  };
  const followAddress = () => {
    const [{ id, article, isUnknown, isInGraph }, notice] = [linkedFinding(), one("#unknown-finding", HTMLElement)];
    notice.hidden = !isUnknown;
    if (isUnknown) {
      notice.textContent = `This report has no finding ${id}. It may be another run's.`;
      show(-1);
      notice.scrollIntoView();
    } else if (article) {
      show(articles.indexOf(article));
      if (!isInGraph) article.scrollIntoView();
    }
  };
  tabs.forEach((tab, index) => {
    tab.addEventListener("click", (event) => {
      event.preventDefault();
      history.replaceState(null, "", tab.hash);
      one("#unknown-finding", HTMLElement).hidden = true;
      show(index);
      const [list, { top }] = [one("#finding-list", HTMLElement), articles[index].getBoundingClientRect()];
      // On a narrow screen it stands below the list. The arrow keys, which click from here, stay in the list.
      const isBelow = top >= list.getBoundingClientRect().bottom && event.isTrusted;
      if (top < 0 || isBelow) articles[index].scrollIntoView();
    });
    tab.addEventListener("keydown", (event) => {
      const next = tabs[{ ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: tabs.length - 1 }[event.key] ?? -1];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    });
  });
  addEventListener("hashchange", followAddress);
  show(0);
  followAddress();
}

one("#theme", HTMLElement).addEventListener("click", switchTheme);
all(".copy", HTMLElement).forEach((button) => button.addEventListener("click", () => copyNext(button)));
setUpFindings();
