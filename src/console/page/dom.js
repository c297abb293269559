// Building and updating elements. Text only ever becomes a text node.

const SVG = new Set(["svg", "g", "rect", "path", "text", "title", "line"]);
const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | Leaf[][]} Child */

/**
 * @param {string} tag with its classes, as in "p.muted"
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 * @returns {any}
 */
export function h(tag, attributes = {}, ...children) {
    const [name, ...classes] = tag.split(".");
    const element = SVG.has(name)
        ? document.createElementNS("http://www.w3.org/2000/svg", name)
        : document.createElement(name);
    element.classList.add(...classes);
    element.append(...nodes(children));
    for (const [key, value] of Object.entries(attributes)) {
        if (key.startsWith("on") || key === "value" || key === "checked") Object.assign(element, { [key]: value });
        else if (key === "style") Object.assign(element.style, value);
        else if (value !== false && value !== undefined) element.setAttribute(key, value === true ? "" : value);
    }
    return element;
}

/** @param {Child[]} children */
function nodes(children) {
    return children
        .flat(2)
        .filter(child => child || child === 0)
        .map(child => (child instanceof Node ? child : new Text(String(child))));
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function morph(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
        const value = fresh.getAttribute(name);
        if (name === "style") old.style.cssText = fresh.style.cssText;
        else if (value === null) old.removeAttribute(name);
        else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
    }
    Object.assign(old, Object.fromEntries(HANDLERS.map(name => [name, fresh[name]])));
    if (old instanceof HTMLInputElement) old.checked = /** @type {HTMLInputElement} */ (fresh).checked;
    update(old, [...fresh.childNodes]);
}

/**
 * Changes only what differs, so that the focus stays. An element with another data-key is replaced: a press that
 * began on one row's button must not end on another's.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, ...children) {
    const wanted = nodes(children);
    wanted.forEach((fresh, index) => {
        const key = fresh instanceof HTMLElement ? fresh.dataset.key : undefined;
        const same = key && [...parent.children].find(child => child.getAttribute("data-key") === key);
        while (same && parent.childNodes[index] !== same) parent.childNodes[index].remove();
        const old = parent.childNodes[index];
        if (!old || (key && !same)) parent.insertBefore(fresh, old ?? null);
        else if (old.nodeName !== fresh.nodeName || (!key && old instanceof HTMLElement && old.dataset.key))
            old.replaceWith(fresh);
        else if (old instanceof Element) morph(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
        else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    });
    while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {string} label @param {() => unknown} onclick @param {string} [look] */
export function button(label, onclick, look = "secondary") {
    return h(`button.${look}`, { type: "button", "data-key": label, onclick }, label);
}

/** @param {Child} title @param {Child} tools @param {Child[]} body */
export function card(title, tools, ...body) {
    return h("section.card", {}, h("div.bar", {}, h("h2", {}, title), h("div.tools", {}, tools)), ...body);
}

/** @param {string[]} headings @param {[string | number, ...Child[]][]} rows each after its key @param {string} empty */
export function table(headings, rows, empty) {
    if (rows.length === 0) return h("p.empty", {}, empty);
    return h(
        "div.scroll",
        {},
        h(
            "table",
            {},
            h(
                "thead",
                {},
                h(
                    "tr",
                    {},
                    headings.map(heading => h("th", { scope: "col" }, heading)),
                ),
            ),
            h(
                "tbody",
                {},
                rows.map(([key, ...cells]) =>
                    h(
                        "tr",
                        { "data-key": `#${key}` },
                        cells.map(cell => h("td", {}, cell)),
                    ),
                ),
            ),
        ),
    );
}

/** @param {[string, Child][]} pairs those with no value are left out */
export function facts(pairs) {
    return h(
        "dl",
        {},
        pairs
            .filter(([, value]) => value || value === 0)
            .map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
    );
}

/** @param {unknown} error */
export function messageOf(error) {
    const { message, problem } = /** @type {{message?: string, problem?: string}} */ (error);
    return message || problem || String(error);
}

/**
 * A modal form. It stays open, with the error, if `confirm` fails.
 * @param {string} title @param {Child} body @param {string} label @param {() => unknown} confirm
 * @param {Child} [more] further buttons
 * @returns {HTMLDialogElement}
 */
export function dialog(title, body, label, confirm, more) {
    const problem = h("p.problem", { role: "alert" });
    const accept = h("button.primary", { type: "submit" }, label);
    const onsubmit = async (/** @type {Event} */ event) => {
        event.preventDefault();
        accept.disabled = true;
        try {
            await confirm();
            element.close();
        } catch (error) {
            problem.textContent = messageOf(error);
        }
        accept.disabled = false;
    };
    const element = h(
        "dialog",
        { "aria-label": title, onclose: () => element.remove() },
        h(
            "form",
            { onsubmit },
            h("h2", {}, title),
            h("div.body", {}, body),
            problem,
            h(
                "div.tools",
                {},
                accept,
                button("Cancel", () => element.close(), "link"),
                more,
            ),
        ),
    );
    document.body.append(element);
    element.showModal();
    return element;
}

/**
 * Calls `work` once typing has paused, and shows only the answer to the latest call.
 * @template T
 * @param {() => Promise<T>} work @param {(result: T | null, error: string) => void} show
 */
export function whenPaused(work, show) {
    let timer = 0,
        latest = 0;
    return () => {
        const own = ++latest;
        clearTimeout(timer);
        timer = window.setTimeout(
            () =>
                work().then(
                    result => own === latest && show(result, ""),
                    error => own === latest && show(null, messageOf(error)),
                ),
            200,
        );
    };
}
