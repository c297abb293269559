// One batch: why it stands as it does, its steps, and its log.
import { approvalButtons } from "./approvals.js";
import { button, card, dialog, facts, h, table, update } from "./dom.js";
import { badge, count, duration, FINAL, pairs, span, time } from "./format.js";
import { field } from "./forms.js";
import { followedLog } from "./log.js";
import { stepTree, title } from "./tree.js";

const STEPS_MAX = 300;

/** @param {Step} step */
function stepFace(step) {
    const { read, written, rejected, filtered } = step.outputs;
    const rows =
        step.status === "running" && step.rows !== undefined
            ? `${count(step.rows)} rows, ${count(step.rows_per_second ?? 0)} a second` +
              (step.left_usec > 0 ? `, about ${span(step.left_usec)} left` : "")
            : step.kind === "pipeline" &&
              read !== undefined &&
              `${count(read)} read, ${count(written)} written, ${count(rejected)} rejected, ${count(filtered)} filtered`;
    return [
        h("div.face", {}, title(step), step.turn && h("small", {}, step.turn), badge(step.status)),
        rows && h("small", {}, rows),
        step.approver && h("small", {}, `${step.decision} by ${step.approver}${step.comment && `: ${step.comment}`}`),
        step.reason && h("small", {}, step.reason),
    ];
}

/** @param {any} shown @param {Step[]} steps */
function timeline(shown, steps) {
    const now = Date.now() * 1000,
        first = shown.attempts[0]?.started_at ?? (shown.ended_at || now);
    /** @type {[string, string, number, number][]} */
    const spans = [
        ["in the queue", "waiting", shown.submitted_at, first],
        ...shown.attempts.map((/** @type {any} */ one) => [
            `attempt ${one.attempt}`,
            one.status,
            one.started_at,
            one.ended_at,
        ]),
        ...steps
            .filter(step => step.started_at)
            .map(step => [step.name + step.turn, step.status, step.started_at, step.ended_at]),
    ];
    const whole = Math.max(...spans.map(one => one[3] || now)) - shown.submitted_at || 1;
    const share = (/** @type {number} */ usec) => `${(100 * usec) / whole}%`;
    return h(
        "div.timeline",
        {},
        spans.map(([label, status, from, to]) => [
            h("span.cut", {}, label),
            h(
                "div",
                {},
                h("div", {
                    "data-status": status,
                    style: { marginLeft: share(from - shown.submitted_at), width: share((to || now) - from) },
                }),
            ),
            h("span.muted", {}, duration(from, to)),
        ]),
    );
}

/** @param {Place} place @param {any} shown */
function controls({ queue, act }, { id, status, priority }) {
    const does = (/** @type {string} */ verb) => button(verb, () => act(() => queue.batch(id, verb)));
    const reprioritise = () => {
        const input = field({ name: "priority", description: "Higher starts first" }, String(priority));
        dialog(`Priority of batch ${id}`, input.element, "Set", () => {
            if (!/^\s*[-+]?\d{1,9}\s*$/.test(String(input.read() ?? "")))
                throw new Error("A priority is a whole number, such as 0 or -5.");
            return queue.batch(id, "SetPriority", "i", Number(input.read()));
        });
    };
    const afresh = () =>
        dialog(`Start batch ${id} over`, h("p", {}, "Steps that have finished will run again."), "Start over", () =>
            queue.batch(id, "RestartWith", "a{sv}a{sv}", {}, { fresh: { t: "b", v: true } }),
        );
    const abort = () =>
        dialog(`Abort batch ${id}`, h("p", {}, "This ends it, with all its processes."), "Abort", () =>
            queue.batch(id, "Abort"),
        );
    return FINAL.includes(status)
        ? [does("Restart"), button("Start over", afresh)]
        : [
              status === "waiting" && does("Hold"),
              status === "held" && does("Release"),
              (status === "waiting" || status === "held") && button("Priority", reprioritise),
              button("Abort", abort, "danger"),
          ];
}

/** @param {Place} place @returns {View} */
export function batch(place) {
    const { queue } = place,
        id = Number(place.args[0]);
    const log = followedLog(place, id),
        details = h("div"),
        logCard = card("Log", null, log.element);
    logCard.hidden = true;

    async function refresh() {
        const [[shown], [all], [asked]] = await Promise.all([
            queue.batch(id, "Describe"),
            queue.batch(id, "ListSteps"),
            queue.call("ListApprovals", "t", id),
        ]);
        /** @type {Step[]} */
        const steps = all.slice(0, STEPS_MAX);
        update(
            details,
            card(
                [`Batch ${id}: ${shown.job} `, badge(shown.status)],
                controls(place, shown),
                shown.reason && h("p.reason", { "data-status": shown.status }, shown.reason),
                h(
                    "div",
                    {},
                    asked.map((/** @type {any[]} */ row) =>
                        h("div.bar", {}, h("span", {}, `${row[3]}: ${row[4]}`), approvalButtons(place, row)),
                    ),
                ),
                shown.status === "running" &&
                    h("progress", {
                        max: 100,
                        "aria-label": "Progress",
                        "data-key": `${shown.progress}%`,
                        ...(shown.progress ? { value: shown.progress } : {}),
                    }),
                facts([
                    ["Owner", shown.owner],
                    ["Runs as", shown.user !== shown.owner && shown.user],
                    ["Trigger", shown.trigger],
                    ["Priority", shown.priority || null],
                    ["Command", shown.argv && h("span.mono", {}, shown.argv.join(" "))],
                    ["Parameters", Object.keys(shown.params).length > 0 && pairs(shown.params)],
                    ["Outputs", Object.keys(shown.outputs).length > 0 && pairs(shown.outputs)],
                    ["Submitted", time(shown.submitted_at)],
                    ["Ended", time(shown.ended_at)],
                    ["Processor time", shown.cpu_usec > 0 && span(shown.cpu_usec)],
                    ["Ran on", shown.place],
                ]),
            ),
            h(
                "div.halves",
                {},
                steps.length > 0 &&
                    card("Steps", all.length > STEPS_MAX && `the first ${STEPS_MAX}`, stepTree(steps, stepFace)),
                card(
                    "Timeline",
                    null,
                    timeline(shown, steps),
                    table(
                        ["When", "Who", "What"],
                        shown.history.map((/** @type {any} */ one, /** @type {number} */ index) => [
                            index,
                            time(one.done_at),
                            one.user,
                            one.action,
                        ]),
                        "",
                    ),
                ),
            ),
        );
        logCard.hidden = false;
        await log.follow(!FINAL.includes(shown.status));
    }

    return { element: h("div", {}, details, logCard), refresh };
}
