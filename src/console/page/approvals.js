// What waits for this user's word.
import { button, card, dialog, h, table, update } from "./dom.js";
import { time } from "./format.js";
import { field } from "./forms.js";

/** @param {Place} place @param {any[]} row of ListApprovals */
export function approvalButtons({ queue, user }, [id, , owner, step, message, group]) {
    if (group && owner === user.name) return h("span.muted", {}, `For another member of ${group}`);
    return h(
        "div.tools",
        {},
        ["Approve", "Reject"].map(verb =>
            button(
                verb,
                () => {
                    const comment = field({ name: "comment", long: true });
                    dialog(`${verb} step ${step} of batch ${id}`, [h("p", {}, message), comment.element], verb, () =>
                        queue.batch(id, verb, "ss", step, comment.read() ?? ""),
                    );
                },
                verb === "Approve" ? "primary" : "danger",
            ),
        ),
    );
}

/** @param {Place} place @returns {View} */
export function approvals(place) {
    const { queue } = place,
        list = h("div");

    async function refresh() {
        const [rows] = await queue.call("ListApprovals", "t", 0);
        update(
            list,
            table(
                ["Batch", "Job", "From", "Step", "Message", "Expires", ""],
                rows.map((/** @type {any[]} */ row) => {
                    const [id, job, owner, step, message, , expires] = row;
                    return [
                        `${id} ${step}`,
                        h("a", { href: queue.link("batch", id) }, id),
                        job,
                        owner,
                        step,
                        message,
                        time(expires),
                        approvalButtons(place, row),
                    ];
                }),
                "Nothing waits for your approval.",
            ),
        );
    }

    return { element: card("Approvals", null, list), refresh };
}
