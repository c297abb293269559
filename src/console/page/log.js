// A batch's log, followed as it grows, also across a restart of the daemon.
import { h } from "./dom.js";
import { typed } from "./queue.js";

const LINES_MAX = 2000;

/** @param {Place} place @param {number} id */
export function followedLog({ queue, left }, id) {
    const element = h("pre.log", { tabindex: 0, role: "log", "aria-label": "Log" }),
        cut = h("p.muted");
    /** @type {CockpitChannel | null} */
    let channel = null;
    let attempt = "0",
        number = "0",
        complete = false;

    /** @param {string[]} lines */
    function add(lines) {
        const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 8;
        complete ||= lines.some(line => line.startsWith("end"));
        const entries = lines.filter(line => !line.startsWith("end"));
        for (const line of entries.slice(-LINES_MAX)) {
            const [, ownAttempt, ownNumber, stream, priority, more, step, ...text] = line.split("\t");
            [attempt, number] = [ownAttempt, ownNumber];
            element.append(
                h(
                    stream === "stderr" || Number(priority) <= 4 ? "span.loud" : "span",
                    {},
                    step && h("i", {}, `${step}: `),
                    text.join("\t"),
                    more === "." && "\n",
                ),
            );
        }
        if (element.children.length >= LINES_MAX)
            cut.textContent = `These are the last ${LINES_MAX} lines. For all: tranchectl ${queue.flags.join(" ")} logs ${id}`;
        while (element.children.length > LINES_MAX) element.firstChild.remove();
        if (atEnd) element.scrollTop = element.scrollHeight;
    }

    /** @param {boolean} open whether the batch may still write */
    async function follow(open) {
        if (channel || (complete && !open)) return;
        const options = typed({ follow: "true", "after-attempt": attempt, "after-line": number });
        const [pipe] = await queue.batch(id, "OpenLog", "a{sv}", options),
            decoder = new TextDecoder();
        let rest = "";
        complete = false;
        channel = cockpit.channel({ ...pipe, binary: true });
        channel.addEventListener("message", (/** @type {any} */ event) => {
            const lines = (rest + decoder.decode(event.detail, { stream: true })).split("\n");
            rest = lines.pop() ?? "";
            add(lines);
        });
        channel.addEventListener(
            "control",
            (/** @type {any} */ event) => event.detail.command === "done" && channel?.close(),
        );
        channel.addEventListener("close", () => (channel = null));
        if (left.aborted) channel.close();
    }

    left.addEventListener("abort", () => channel?.close());
    return { element: h("div", {}, cut, element), follow };
}
