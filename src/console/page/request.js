// Choosing a job and filling in its parameters, for a batch or for a trigger.
import { h, messageOf } from "./dom.js";
import { elements, field, fieldsFor, picker, readFields } from "./forms.js";

/** @param {string} text @param {string} description */
export const scriptField = (text, description) =>
    field({ name: "script", long: true, required: true, description }, text);

/** @param {import("./forms.js").Field} script */
export function argvOf(script) {
    if (!script.read()) throw new Error("Give the script to run.");
    return ["sh", "-ec", String(script.read())];
}

/** @param {Awaited<ReturnType<Place["queue"]["jobs"]>>} jobs @param {string} chosen @param {boolean} [optional] */
export function requestForm(jobs, chosen, optional = false) {
    /** @type {[string, string][]} */
    const options = [...jobs].map(([name, { label }]) => [
        name,
        name === "command" ? "command: Run a shell script" : label,
    ]);
    const job = picker("job", optional ? [...options, ["", "none"]] : options, jobs.has(chosen) ? chosen : "command");
    const script = scriptField("", "For sh -e; parameters and what a trigger passes are its variables");
    const box = h("div");
    /** @type {import("./forms.js").Field[]} */
    let fields = [];

    async function choose() {
        const name = job.input.value;
        box.replaceChildren(...elements((fields = [])));
        script.element.hidden = name !== "command";
        const params = await jobs
            .get(name)
            ?.params()
            .catch(error => void box.append(h("p.problem", {}, messageOf(error))));
        if (params && name === job.input.value) box.replaceChildren(...elements((fields = fieldsFor(params))));
    }

    job.input.onchange = choose;
    choose();
    return {
        elements: [job.element, script.element, box],
        box,
        read: () => ({
            job: String(job.input.value),
            params: readFields(fields),
            argv: job.input.value === "command" ? argvOf(script) : undefined,
        }),
    };
}
