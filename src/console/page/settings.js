// The dialog for a step's or a stage's settings, made from "tranchectl schema".
import { Definition } from "./definition.js";
import { button, dialog, h } from "./dom.js";
import { elements, fieldsFor, picker, readFields } from "./forms.js";
import { isMap } from "./yaml/index.js";

/** @typedef {import("./definition.js").Spot} Spot */
/** @typedef {{read(): string, write(text: string): void, schema: any}} Editor */

/** A new container needs something in it. @type {Record<string, unknown>} */
const SEEDS = {
    pipeline: [{ generate: { rows: "10" } }, { log: { rows: "10" } }],
    choose: [{ when: "true", steps: [{ run: ["true"] }] }],
};
const BODY = [{ run: ["true"] }];

const holdsParts = (/** @type {any} */ schema) => JSON.stringify(schema).includes("#/definitions/");

/** @param {string} name @param {any} schema @param {string[]} [required] @returns {Param} */
function paramOf(name, schema, required = []) {
    return {
        name,
        description: schema.description,
        default: schema.default,
        choices: schema.examples,
        required: schema["x-required"] || required.includes(name),
        long: name === "shell" || name === "query",
        map: schema.type === "object" || !!schema.properties,
        list: !!(schema.items ?? schema.anyOf),
    };
}

/** @param {any} schema @param {(own: any, name: string) => boolean} wanted */
function paramsOf(schema, wanted = () => true) {
    return Object.entries(schema.properties ?? schema.definitions ?? {})
        .filter(([name, own]) => !holdsParts(own) && wanted(own, name))
        .map(([name, own]) => paramOf(name, own, schema.required));
}

/** Spells out the short forms, in which the first setting stands alone. @param {any} value @param {Param[]} params */
function spelledOut(value, [first]) {
    const isMapping = typeof value === "object" && !Array.isArray(value);
    if (!value || !first) return {};
    return !isMapping || (first.map && typeof value[first.name] !== "object") ? { [first.name]: value } : value;
}

/** @param {any} family the schema of all steps, or of all stages @param {string} kind @param {any} values */
function formFor(family, kind, values) {
    const schema = family.properties[kind],
        params = paramsOf(schema),
        plain = !schema.properties && !schema.definitions;
    const own = fieldsFor(params, spelledOut(values[kind], params));
    const common = paramsOf(family, one => !one["x-kind"] && (one["x-for"]?.includes(kind) ?? true));
    const main = fieldsFor([...(plain && !holdsParts(schema) ? [paramOf(kind, schema)] : []), common[0]], values);
    const more = fieldsFor(common.slice(1), values),
        outer = [...main, ...more];
    const before = { own: readFields(own), outer: readFields(outer) };

    /** @param {Definition} definition @param {import("./yaml/index.js").YAMLMap} map */
    function apply(definition, map) {
        if (!plain && JSON.stringify(before.own) !== JSON.stringify(readFields(own))) {
            const spelt = spelledOut(values[kind], params);
            if (spelt !== values[kind] && !(isMap(map.get(kind)) && !values[kind])) definition.set(map, kind, spelt);
            definition.change(/** @type {any} */ (map.get(kind)), before.own, readFields(own));
        }
        definition.change(map, before.outer, readFields(outer));
    }

    const element = h(
        "div",
        {},

        elements([...own, ...main]),
        h("details", { open: more.some(one => one.read()) }, h("summary", {}, "More"), elements(more)),
    );
    return { element, apply };
}

/** @param {Editor} editor @param {"step" | "stage"} noun @param {Spot} spot */
export function editPart(editor, noun, spot) {
    const definition = new Definition(editor.read()),
        { list, map } = definition.find(spot);
    const form = formFor(editor.schema.definitions[noun], spot.kind, map.toJSON());
    const remove =
        list &&
        button(
            "Delete",
            () => {
                list.items.splice(list.items.indexOf(map), 1);
                editor.write(definition.toString());
                shown.close();
            },
            "danger",
        );
    const shown = dialog(
        `Settings of ${spot.kind}`,
        form.element,
        "Apply",
        () => {
            form.apply(definition, map);
            editor.write(definition.toString());
        },
        remove,
    );
}

/**
 * @param {Editor} editor @param {"step" | "stage"} noun
 * @param {{after?: Spot, within?: Spot}} where with neither, at the end of the job
 */
export function addPart(editor, noun, { after, within }) {
    const family = editor.schema.definitions[noun],
        box = h("div");
    const kinds = Object.entries(family.properties).filter(([, schema]) => schema["x-kind"]);
    const kind = picker(
        "type",
        kinds.map(([name, schema]) => [name, `${name}: ${schema.description}`]),
        noun === "step" ? "run" : "filter",
    );
    const seed = () => {
        const name = kind.input.value,
            schema = family.properties[name];
        const inner = schema.properties?.stages ? { stages: [{ filter: "true" }] } : { steps: BODY };
        const value = SEEDS[name] ?? (!holdsParts(schema) ? "" : schema.properties ? inner : BODY);
        return { [name]: value, ...(name === "try" && { finally: structuredClone(BODY) }) };
    };
    const choose = () => {
        const made = formFor(family, kind.input.value, seed());
        box.replaceChildren(made.element);
        return made;
    };
    let form = choose();
    kind.input.onchange = () => (form = choose());
    dialog(`Add a ${noun}`, [kind.element, box], "Add", () => {
        const definition = new Definition(editor.read()),
            map = /** @type {any} */ (definition.node(seed()));
        const before = after && definition.find(after),
            list = before?.list ?? definition.children(within);
        form.apply(definition, map);
        list.items.splice(before?.list ? list.items.indexOf(before.map) + 1 : list.items.length, 0, map);
        editor.write(definition.toString());
    });
}
