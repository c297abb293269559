// Starting a batch.
import { card, h } from "./dom.js";
import { elements, field, fieldsFor, readFields } from "./forms.js";
import { typed } from "./queue.js";
import { requestForm } from "./request.js";

/** @type {Param[]} */
const OPTIONS = [
    { name: "at", type: "timestamp", description: "Start no earlier than this" },
    { name: "priority", default: "0", description: "Higher starts first" },
    { name: "hold", type: "boolean", default: "false", description: "Queue it as held" },
    { name: "timeout", type: "duration", description: "End an attempt that takes longer" },
    { name: "retry", default: "0", description: "Try again this often after an error" },
    { name: "directory", description: "Where it runs, if not in your home" },
];

/** @param {Place} place @returns {View} */
export function start({ queue, args, user, act }) {
    const form = h("form.narrow"),
        options = fieldsFor(OPTIONS);
    const pasted = field({ name: "lines", long: true, description: "KEY=VALUE on each; the fields above win" });

    /** @param {ReturnType<ReturnType<typeof requestForm>["read"]>} request */
    async function submit({ job, params, argv }) {
        const given = readFields(options),
            lines = pasted.read();
        if (!lines) {
            const all = { ...given, "relative-to": given.directory ?? user.home, ...(argv && { argv }) };
            return (await queue.call("Submit", "sa{sv}a{sv}", job, typed(params), typed(all)))[0];
        }
        // tranchectl knows how people write such lines.
        const words = (/** @type {Values} */ values, /** @type {string} */ lead) =>
            Object.entries(values).flatMap(([key, value]) => [value].flat().map(item => `${lead}${key}=${item}`));
        const line = [
            "tranchectl",
            ...queue.flags,
            "submit",
            "--params=-",
            ...words(given, "--"),
            job,
            ...words(params, ""),
            ...(argv ? ["--", ...argv] : []),
        ];
        return Number(
            await cockpit.spawn(line, { err: "message", directory: given.directory ?? user.home }).input(String(lines)),
        );
    }

    async function refresh() {
        if (form.children.length > 0) return;
        const request = requestForm(await queue.jobs(), args[0]),
            go = h("button.primary", { type: "submit" }, "Start");
        form.append(
            ...request.elements,
            h("details", {}, h("summary", {}, "Paste parameters"), pasted.element),
            h("details", {}, h("summary", {}, "Options"), elements(options)),
            go,
        );
        form.onsubmit = () => {
            go.disabled = true;
            act(async () => void (location.hash = queue.link("batch", await submit(request.read())))).then(
                () => (go.disabled = false),
            );
            return false;
        };
    }

    return { element: card("Start a batch", null, form), refresh };
}
