// The live list. It only ever asks for one page.
import { button, card, dialog, h, messageOf, table, update } from "./dom.js";
import { badge, count, duration, FINAL, OPEN, time } from "./format.js";
import { field, readFields } from "./forms.js";
import { typed } from "./queue.js";

const PAGE = 50;
const ACTIONS = ["Abort", "Restart", "Hold", "Release", "Remove"];
/** What each takes when the filter names no status. @type {Record<string, string>} */
const USUAL = { Restart: "failed", Remove: "final" };

/** @param {Place} place @returns {View} */
export function batches({ queue, options, act, user }) {
    const fields = [
        field(
            { name: "status", choices: ["open", "failed", "succeeded", "final", ...OPEN, ...FINAL], default: "any" },
            options.status,
        ),
        field({ name: "job" }),
        field({ name: "owner" }),
    ];
    const list = h("div"),
        tools = h("div.tools"),
        pages = h("div.tools");
    /** @type {Set<number>} */
    const chosen = new Set();
    let starts = [0],
        asked = 0;

    /** @param {string} action @param {number[]} ids */
    async function onChosen(action, ids) {
        /** @type {string[]} */
        const refusals = [];
        for (const id of ids)
            await queue.batch(id, action).then(
                () => chosen.delete(id),
                error => refusals.push(messageOf(error)),
            );
        if (refusals.length > 0)
            throw new Error(
                `${action}: ${ids.length - refusals.length} done, ${refusals.length} refused. ${refusals[0]}`,
            );
        return `${action}: ${ids.length} done.`;
    }

    /** @param {string} action @param {Values} filter */
    async function onMatching(action, filter) {
        let done = 0,
            skipped = 0,
            next = 0;
        do {
            const page = await queue.call("ControlBatches", "sa{sv}t", action.toLowerCase(), typed(filter), next);
            [done, skipped, next] = [done + page[0], skipped + page[1], page[2]];
        } while (next);
        return `${action}: ${count(done)} done, ${count(skipped)} skipped.`;
    }

    /** @param {string} action */
    function ask(action) {
        const ids = [...chosen];
        /** @type {Values} */
        const filter = { status: USUAL[action] ?? "open", owner: user.name, ...readFields(fields) };
        const what =
            ids.length > 0
                ? `the ${ids.length} that you have selected`
                : `every batch, on all pages, with ${Object.entries(filter)
                      .map(pair => pair.join(" "))
                      .join(" and ")}`;
        dialog(
            `${action} batches`,
            h("p", {}, `${action} ${what}?`),
            action,
            () => void act(() => (ids.length > 0 ? onChosen(action, ids) : onMatching(action, filter))),
        );
    }

    /** @param {number[]} to */
    function turn(to) {
        starts = to;
        chosen.clear();
        act(refresh);
    }

    function showTools() {
        update(
            tools,
            h("span.muted", {}, chosen.size > 0 ? `${chosen.size} selected:` : "All that match:"),
            ACTIONS.map(action => button(action, () => ask(action))),
        );
    }

    /** @param {number} id */
    function toggle(id) {
        if (!chosen.delete(id)) chosen.add(id);
        showTools();
    }

    async function refresh() {
        const own = ++asked,
            { rows, next } = await queue.batches(readFields(fields), PAGE, starts.at(-1));
        if (own !== asked) return;
        const tick = (/** @type {number} */ id) =>
            h("input", {
                type: "checkbox",
                "aria-label": `Select batch ${id}`,
                checked: chosen.has(id),
                onchange: () => toggle(id),
            });
        const empty = next
            ? "None so far; there may be older ones."
            : Object.keys(readFields(fields)).length > 0
              ? "No batch matches."
              : "This queue has no batches yet. Start one under Start.";
        update(
            list,
            table(
                ["", "Batch", "Job", "Owner", "Status", "Submitted", "Took", "Detail"],
                rows.map(row => [
                    row.id,
                    tick(row.id),
                    h("a", { href: queue.link("batch", row.id) }, row.id),
                    row.job,
                    row.owner,
                    badge(row.status),
                    time(row.submitted),
                    duration(row.started, row.ended),
                    h("span.cut", {}, row.reason || row.summary),
                ]),
                empty,
            ),
        );
        update(
            pages,
            starts.length > 1 && button("Newer", () => turn(starts.slice(0, -1))),
            next > 0 && button("Older", () => turn([...starts, next])),
        );
        showTools();
    }

    const filters = h(
        "form.filters",
        { onchange: () => turn([0]), onsubmit: () => false },
        fields.map(one => one.element),
    );
    return { element: card("Batches", tools, filters, list, pages), refresh };
}
