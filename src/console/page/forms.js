// Inputs made from what a job, a trigger type, a step or a stage declares. The queue checks the values.
import { h } from "./dom.js";

/** @typedef {{name: string, element: HTMLElement, input: HTMLInputElement, read(): Value | undefined}} Field */

/** @type {Record<string, string>} */
const HINTS = {
    date: "YYYY-MM-DD",
    timestamp: "YYYY-MM-DD HH:MM",
    duration: "such as 90s or 1h",
    size: "such as 10M",
    secret: "the name of a file that holds it",
};
let serial = 0;

/** @param {Value} value */
function textOf(value) {
    return typeof value === "string"
        ? value
        : (Array.isArray(value) ? value : Object.entries(value).map(pair => pair.join(": "))).join("\n");
}

/** @param {Param} param @param {string} text @returns {Value} */
function valueOf(param, text) {
    const lines = text.split("\n").filter(line => line.trim());
    if (!param.map) return param.list ? lines : text;
    return Object.fromEntries(
        lines.map(line => {
            const [, key, value] = /^\s*(.+?)\s*[:=]\s*(.*?)\s*$/.exec(line) ?? [];
            if (!key) throw new Error(`${param.name}: "${line}" is not of the form NAME: VALUE`);
            return [key, value];
        }),
    );
}

/** @param {Param} param @param {Value} [value] @returns {Field} */
export function field(param, value = "") {
    const id = `field-${serial++}`,
        text = textOf(value),
        many = param.list || param.map;
    const choices = param.type === "boolean" ? ["true", "false"] : param.choices;
    const common = { id, name: param.name, value: text, "aria-describedby": `${id}-help`, spellcheck: "false" };
    const placeholder = param.default ?? HINTS[param.type ?? ""] ?? "";
    const input =
        many || param.long || text.includes("\n")
            ? h("textarea", { ...common, placeholder, rows: Math.min(Math.max(text.split("\n").length + 1, 2), 10) })
            : choices
              ? h(
                    "select",
                    common,
                    [...new Set(["", ...choices, text])].map(choice =>
                        h("option", { value: choice }, choice || (param.default ? `(${param.default})` : "")),
                    ),
                )
              : h("input", { ...common, placeholder, autocomplete: "off" });
    const help = [
        param.description,
        many && choices?.join(", "),
        param.map
            ? param.description?.includes(": ")
                ? "one on each line"
                : "NAME: VALUE on each line"
            : many && "one on each line",
    ]
        .filter(Boolean)
        .join("; ");
    const label = h("label", { for: id }, param.name, param.required && h("abbr", { title: "required" }, " *"));
    return {
        name: param.name,
        input,
        element: h("div.field", {}, label, h("div", {}, input, h("small", { id: `${id}-help` }, help))),
        // What was not touched stays exactly as it was, though a form could not spell it.
        read: () => (input.value === "" ? undefined : input.value === text ? value : valueOf(param, input.value)),
    };
}

/** @param {Param[]} params @param {Values} values by names in any letter case */
export function fieldsFor(params, values = {}) {
    const spelt = (/** @type {string} */ name) => name.toLowerCase().replaceAll("_", "-");
    return params.map(param =>
        field(param, Object.entries(values).find(([name]) => spelt(name) === spelt(param.name))?.[1]),
    );
}

/** Leaves out the empty ones. @param {Field[]} fields @returns {Values} */
export function readFields(fields) {
    return Object.fromEntries(fields.map(one => [one.name, one.read()]).filter(([, value]) => value !== undefined));
}

/** @param {Field[]} fields */
export const elements = fields => fields.map(one => one.element);

/** @param {string} name @param {[string, string][]} options values and their labels @param {string} [value] */
export function picker(name, options, value = options[0]?.[0]) {
    const id = `field-${serial++}`;
    const input = h(
        "select",
        { id, name, value },
        options.map(([own, label]) => h("option", { value: own }, label)),
    );
    return { input, element: h("div.field", {}, h("label", { for: id }, name), h("div", {}, input)) };
}
