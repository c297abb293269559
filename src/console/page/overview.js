// Each queue at a glance.
import { button, card, h, messageOf, table, update } from "./dom.js";
import { badge, count, FINAL, span, time } from "./format.js";

const HOUR = 3600e6,
    HOURS = 24,
    WIDTH = 1100,
    HEIGHT = 120,
    LEFT = 50,
    TOP = 10;

/** @param {[number, string, number][]} outcomes */
function chart(outcomes) {
    const first = (Math.floor((Date.now() * 1000) / HOUR) - HOURS + 1) * HOUR,
        pitch = (WIDTH - LEFT) / HOURS;
    const shown = outcomes.filter(([hour]) => hour >= first);
    const hours = Array.from({ length: HOURS }, (_, index) => shown.filter(([hour]) => hour === first + index * HOUR));
    const sum = (/** @type {typeof shown} */ parts) => parts.reduce((total, part) => total + part[2], 0);
    const most = Math.max(...hours.map(sum));
    if (most === 0) return h("p.empty", {}, "No batch has ended in the last 24 hours.");
    const columns = hours.map((parts, index) => {
        const x = LEFT + index * pitch;
        const label = new Date((first + index * HOUR) / 1000).toLocaleTimeString([], { timeStyle: "short" });
        let y = TOP + HEIGHT;
        return h(
            "g",
            {},
            parts.map(([, status, batches]) => {
                const height = (batches / most) * HEIGHT;
                return h(
                    "rect",
                    { x: x + 4, y: (y -= height), width: pitch - 8, height, "data-status": status },
                    h("title", {}, `${label}: ${count(batches)} ${status}`),
                );
            }),
            index % 3 === 2 && h("text", { x: x + pitch / 2, y: TOP + HEIGHT + 18, "text-anchor": "middle" }, label),
        );
    });
    return [
        h(
            "svg.chart",
            { viewBox: `0 0 ${WIDTH + 15} ${TOP + HEIGHT + 24}`, role: "img", "aria-label": "Batches by hour" },
            [
                [TOP, most],
                [TOP + HEIGHT, 0],
            ].map(([y, value]) => [
                h("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y }),
                h("text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, count(value)),
            ]),
            columns,
        ),
        h(
            "div.tools",
            {},
            FINAL.map(status => {
                const total = sum(shown.filter(part => part[1] === status));
                return total > 0 && h("span", {}, badge(status), ` ${count(total)}`);
            }),
        ),
    ];
}

/** @param {Place} place @param {Place["queue"]} queue */
async function summary({ act }, queue) {
    const [[state], [outcomes], [, waits], [triggers], failed] = await Promise.all([
        queue.call("Describe"),
        queue.call("ListOutcomes"),
        queue.call("ListStatistics"),
        queue.call("ListTriggers"),
        queue.batches({ status: "failed" }, 5),
    ]);
    const since = Math.min(...Object.values(/** @type {Record<string, number>} */ (waits)).filter(Boolean));
    const figure = (/** @type {string} */ label, /** @type {string} */ value, /** @type {string} */ status) =>
        h("a.figure", { href: `${queue.link("batches")}&status=${status}` }, h("strong", {}, value), label);
    /** @type {any[][]} */
    const due = triggers.filter((/** @type {any[]} */ row) => row[7]);
    const verb = state.paused ? "Resume" : "Pause";
    return card(
        [queue.label, " ", badge(state.paused ? "paused" : "active")],
        button(verb, () => act(() => queue.call(verb))),
        state.obstacle && h("p.muted", {}, `Nothing starts: ${state.obstacle}`),
        h(
            "div.figures",
            {},
            figure("slots in use", `${state.slots_used} of ${state.slots}`, "running"),
            figure("waiting", count(state.counts.waiting), "waiting"),
            figure("longest wait", since < Infinity ? span(Date.now() * 1000 - since) : "none", "waiting"),
            figure("held", count(state.counts.held), "held"),
            figure("awaiting approval", count(state.counts["awaiting-approval"]), "awaiting-approval"),
        ),
        h("h3", {}, "Batches that ended in the last 24 hours"),
        h("div", {}, chart(outcomes)),
        h(
            "div.halves",
            {},
            h(
                "div",
                {},
                h("h3", {}, "Recent failures"),
                table(
                    ["Batch", "Job", "Ended", "Reason"],
                    failed.rows.map(row => [
                        row.id,
                        h("a", { href: queue.link("batch", row.id) }, row.id),
                        row.job,
                        time(row.ended),
                        row.reason || badge(row.status),
                    ]),
                    "Nothing has failed.",
                ),
            ),
            h(
                "div",
                {},
                h("h3", {}, "Next firings"),
                table(
                    ["Trigger", "Job", "When"],
                    due
                        .sort((a, b) => a[7] - b[7])
                        .slice(0, 5)
                        .map(row => [row[0], row[1], row[4], time(row[7])]),
                    "Nothing is scheduled.",
                ),
            ),
        ),
    );
}

/** @param {Place} place @returns {View} */
export function overview(place) {
    const element = h("div");
    const refresh = async () =>
        update(
            element,
            await Promise.all(
                place.queues.map(queue =>
                    summary(place, queue).catch(error =>
                        card(queue.label, null, h("p.alert.warn", {}, messageOf(error))),
                    ),
                ),
            ),
        );
    return { element, refresh };
}
