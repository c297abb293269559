// The frame of the page: which queue and view it shows, keeping that fresh, and saying what went wrong.
import { approvals } from "./approvals.js";
import { batch } from "./batch.js";
import { batches } from "./batches.js";
import { design } from "./design.js";
import { button, h, messageOf, update } from "./dom.js";
import { overview } from "./overview.js";
import { findQueues, Queue } from "./queue.js";
import { start } from "./start.js";
import { triggers } from "./triggers.js";

/** @type {Record<string, (place: Place) => View>} */
const VIEWS = { overview, batches, batch, start, approvals, triggers, design };
const TABS = ["Overview", "Batches", "Start", "Approvals", "Triggers", "Design"];
const BUSY_PAUSE = 250,
    IDLE_PAUSE = 2000;

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const user = await cockpit.user();
/** A queue stays listed while it restarts. @type {Queue[]} */
const queues = [];
let leaving = new AbortController(),
    wake = () => {};

function followTheme() {
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const apply = (style = localStorage.getItem("shell:style") ?? "auto") =>
        document.documentElement.classList.toggle("dark", style === "auto" ? dark.matches : style === "dark");
    dark.addEventListener("change", () => apply());
    addEventListener("storage", () => apply());
    addEventListener("cockpit-style", event => apply(/** @type {CustomEvent} */ (event).detail.style));
    apply();
}

/** @param {Queue} queue */
function know(queue) {
    const known = queues.find(other => other.id === queue.id);
    if (!known) queues.push(Object.assign(queue, { onchange: () => wake() }));
    return known ?? queue;
}

/** @param {string} text @param {string} look */
function notify(text, look) {
    update(
        part("notice"),
        text &&
            h(
                `div.alert.${look}`,
                {},
                text,
                button("Dismiss", () => notify("", ""), "link"),
            ),
    );
}

/** @type {Place["act"]} */
async function act(action) {
    try {
        const said = await action();
        notify(typeof said === "string" ? said : "", "good");
    } catch (error) {
        notify(messageOf(error), "bad");
    }
    wake();
}

/** @param {string} name @param {Queue | undefined} queue */
function showHeader(name, queue) {
    const tab = name === "batch" ? "batches" : name;
    const onchange = (/** @type {any} */ event) => cockpit.location.go([tab], { queue: event.target.value });
    update(
        part("header"),
        h("h1", {}, "Tranche"),
        queue &&
            h(
                "nav",
                { "aria-label": "Views" },
                TABS.map(label =>
                    h(
                        "a",
                        {
                            href: queue.link(label.toLowerCase()),
                            "aria-current": label.toLowerCase() === tab && "page",
                        },
                        label,
                    ),
                ),
            ),
        queue &&
            h(
                "label",
                { "data-key": `${queue.id} ${queues.length}` },
                "Queue ",
                h(
                    "select",
                    { onchange, value: queue.id },
                    queues.map(one => h("option", { value: one.id }, one.label)),
                ),
            ),
    );
}

/** Runs one refresh at a time, however fast the queue changes. @param {() => Promise<void>} refresh */
async function keepFresh(refresh, /** @type {AbortSignal} */ left) {
    while (!left.aborted) {
        const woken = new Promise(resolve => {
            wake = () => resolve(null);
            setTimeout(resolve, IDLE_PAUSE);
        });
        const trouble = cockpit.hidden ? "" : await refresh().then(() => "", messageOf);
        if (!left.aborted) update(part("trouble"), trouble && h("div.alert.warn", {}, trouble));
        await Promise.all([woken, new Promise(resolve => setTimeout(resolve, BUSY_PAUSE))]);
    }
}

async function open() {
    leaving.abort();
    const { signal: left } = (leaving = new AbortController());
    const {
        path: [name = "overview", ...args],
        options,
    } = cockpit.location;
    (await findQueues()).forEach(know);
    if (left.aborted) return;
    const named = /^(~?)([a-z][\w-]*)$/.exec(options.queue ?? "");
    const queue = named
        ? know(new Queue(named[2], !!named[1]))
        : (queues.find(one => one.id === "default") ?? queues[0]);
    document.querySelectorAll("dialog").forEach(element => element.close());
    showHeader(name, queue);
    notify("", "");
    if (!queue) {
        part("view").replaceChildren(
            h(
                "section.card",
                {},
                h(
                    "p.empty",
                    {},
                    "No queue is running. An admin starts one with: systemctl enable --now tranche@default",
                ),
            ),
        );
        return keepFresh(async () => ((await findQueues()).length > 0 ? void open() : undefined), left);
    }
    const view = (Object.hasOwn(VIEWS, name) ? VIEWS[name] : overview)({
        queue,
        queues,
        args,
        options,
        user,
        left,
        act,
    });
    part("view").replaceChildren(view.element);
    return keepFresh(view.refresh, left);
}

followTheme();
cockpit.addEventListener("locationchanged", open);
cockpit.addEventListener("visibilitychange", () => wake());
open();
