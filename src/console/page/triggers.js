// The list of triggers, and adding and editing one.
import { button, card, dialog, h, table, update, whenPaused } from "./dom.js";
import { badge, span, time } from "./format.js";
import { elements, field, fieldsFor, picker, readFields } from "./forms.js";
import { typed } from "./queue.js";
import { argvOf, requestForm, scriptField } from "./request.js";

/** A schedule's shows its next firings as one types. @param {Place} place @param {any[]} type @param {Values} values */
function settingsForm({ queue }, [name, , , , params], values = {}) {
    const fields = fieldsFor(params, values),
        slots = h("div.slots", { role: "status" });
    const preview = whenPaused(
        () => queue.call("ListSlots", "a{sv}", typed(readFields(fields))),
        (answer, error) =>
            update(
                slots,
                answer
                    ? [
                          h("b", {}, "Next firings"),
                          ...answer[0].map((/** @type {any} */ slot) =>
                              h(
                                  "div",
                                  {},
                                  slot.local,
                                  h("span.muted", {}, ` in ${span(slot.fires_at - Date.now() * 1000)}`),
                              ),
                          ),
                      ]
                    : h("span.problem", {}, error),
            ),
    );
    const element = h("div", { oninput: name === "schedule" ? preview : null }, elements(fields));
    fields[1]?.element.after(slots);
    if (name === "schedule" && Object.keys(values).length > 0) preview();
    return { element, read: () => typed(readFields(fields)) };
}

/** @param {Place} place */
async function add(place) {
    const { queue, user } = place;
    /** @type {[any[][][], Awaited<ReturnType<typeof queue.jobs>>]} */
    const [[types], jobs] = await Promise.all([queue.call("ListTriggerTypes"), queue.jobs()]);
    const name = field({ name: "name", required: true }),
        request = requestForm(jobs, "", true),
        box = h("div");
    const type = picker(
        "type",
        types.map(([own, , description]) => [own, `${own}: ${description}`]),
        "schedule",
    );
    const choose = () => {
        const form = settingsForm(place, types.find(([own]) => own === type.input.value) ?? []);
        box.replaceChildren(form.element);
        return form;
    };
    let settings = choose();
    type.input.onchange = () => (settings = choose());
    dialog(
        "Add a trigger",
        [name.element, type.element, box, h("h3", {}, "What it starts"), ...request.elements],
        "Add",
        () => {
            const { job, params, argv } = request.read();
            return queue.call(
                "AddTrigger",
                "ssa{sv}sa{sv}a{sv}",
                name.read() ?? "",
                type.input.value,
                settings.read(),
                job,
                typed(params),
                typed({ "relative-to": user.home, ...(argv && { argv }) }),
            );
        },
    );
}

/** @param {Place} place @param {number} id */
async function edit(place, id) {
    const { queue } = place;
    const [[shown], [types]] = await Promise.all([queue.trigger(id, "Describe"), queue.call("ListTriggerTypes")]);
    const type = types.find((/** @type {any[]} */ [name]) => name === shown.type);
    if (!type) throw new Error(`The plugin for the type ${shown.type} is not installed.`);
    const settings = settingsForm(place, type, shown.settings),
        params = field({ name: "parameters", map: true }, shown.params);
    const script =
        shown.argv?.length === 3 && shown.argv.join(" ").startsWith("sh -ec ") && scriptField(shown.argv[2], "");
    const history = table(
        ["When", "What"],
        shown.history
            .slice(-5)
            .reverse()
            .map((/** @type {any} */ one, /** @type {number} */ index) => [index, time(one.done_at), one.text]),
        "",
    );
    dialog(
        `Edit the trigger ${shown.name}`,
        [
            settings.element,
            h("h3", {}, `It starts ${shown.job || "nothing"}`),
            script && script.element,
            params.element,
            h("h3", {}, "History"),
            history,
        ],
        "Save",
        () =>
            queue.trigger(
                id,
                "Change",
                "a{sv}a{sv}a{sv}",
                settings.read(),
                typed(/** @type {Values} */ (params.read() ?? {})),
                typed(script ? { argv: argvOf(script) } : {}),
            ),
    );
}

/** @param {Place} place @returns {View} */
export function triggers(place) {
    const { queue, act, user } = place,
        list = h("div");

    /** @param {any[]} row */
    function rowOf([id, name, owner, type, job, state, last, next, reason]) {
        const toggle = state === "disabled" ? "Enable" : "Disable";
        const remove = () =>
            dialog(`Remove the trigger ${name}`, h("p", {}, "Its batches stay."), "Remove", () =>
                queue.trigger(id, "Remove"),
            );
        return [
            id,
            name,
            owner,
            type,
            job,
            [badge(state), reason && h("small", {}, reason)],
            time(last),
            time(next),
            h(
                "div.tools",
                {},
                button("Fire", () => act(async () => `Queued batch ${(await queue.trigger(id, "Fire"))[0]}.`), "link"),
                button(toggle, () => act(() => queue.trigger(id, toggle)), "link"),
                owner === user.name && button("Edit", () => act(() => edit(place, id)), "link"),
                button("Remove", remove, "link"),
            ),
        ];
    }

    const refresh = async () =>
        update(
            list,
            table(
                ["Name", "Owner", "Type", "Job", "State", "Last", "Next", ""],
                (await queue.call("ListTriggers"))[0].map(rowOf),
                "There are no triggers yet. One starts a job on a schedule, for each dropped file, or after another batch.",
            ),
        );
    return {
        element: card(
            "Triggers",
            button("Add a trigger", () => act(() => add(place)), "primary"),
            list,
        ),
        refresh,
    };
}
