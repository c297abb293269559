// Changes to a job's YAML that keep its comments. Every scalar is text, as it is to Tranche.
import { isMap, isScalar, isSeq, LineCounter, parseDocument, visit, YAMLSeq } from "./yaml/index.js";

/** @typedef {import("./yaml/index.js").YAMLMap} YAMLMap */
/** Where a step or a stage is: the `rank`th of its kind that starts on its line. */
/** @typedef {{line: number, kind: string, rank: number}} Spot */

// Otherwise {...} that was typed on one line is spread over many.
Object.getPrototypeOf(YAMLSeq).maxFlowStringSingleLineLength = Infinity;

export class Definition {
    /** @param {string} text */
    constructor(text) {
        this.lines = new LineCounter();
        /** @type {import("./yaml/index.js").Document} */
        this.document = parseDocument(text, { schema: "failsafe", lineCounter: this.lines });
        if (this.document.errors.length > 0 || !isMap(this.document.contents)) throw new Error("Mend the YAML first.");
    }

    /** @param {Spot} spot @returns {{list: YAMLSeq | null, map: YAMLMap}} */
    find({ line, kind, rank }) {
        /** @type {{list: YAMLSeq | null, node: unknown}[]} */
        const found = [];
        visit(this.document, (key, node, path) => {
            const parent = path.at(-1),
                list = isSeq(parent) ? parent : null;
            const fits = isMap(node)
                ? node.has(kind) && parent !== this.document
                : list && isScalar(node) && node.value === kind;
            if (fits && this.lines.linePos(/** @type {YAMLMap} */ (node).range?.[0] ?? 0).line === line)
                found.push({ list, node });
        });
        if (!found[rank]) throw new Error("This one can only be changed in the text.");
        const { list, node } = found[rank];
        const map = isMap(node) ? node : this.document.createNode({ [kind]: "" });
        list?.items.splice(list.items.indexOf(node), 1, map);
        return { list, map };
    }

    /** Sets or removes those of the keys whose values have changed. @param {YAMLMap} map @param {Values} before */
    change(map, before, /** @type {Values} */ after) {
        for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
            if (!(key in after)) map.delete(key);
            else if (JSON.stringify(before[key]) !== JSON.stringify(after[key])) this.set(map, key, after[key]);
        }
    }

    /** @param {YAMLMap} map @param {string} key @param {unknown} value */
    set(map, key, value) {
        const old = map.get(key, true),
            node = this.node(value);
        node[isScalar(node) ? "comment" : "commentBefore"] = [old?.commentBefore, old?.comment]
            .filter(Boolean)
            .join("\n");
        map.set(key, node);
    }

    /** @param {unknown} value */
    node(value) {
        return this.document.createNode(value, { flow: Array.isArray(value) && value.every(item => item.length < 40) });
    }

    /** The list of a pipeline's stages; with no spot, of the job's steps. @param {Spot} [spot] */
    children(spot) {
        const map = spot ? this.find(spot).map : /** @type {YAMLMap} */ (this.document.contents),
            key = spot?.kind ?? "steps";
        if (!isSeq(map.get(key))) map.set(key, new YAMLSeq());
        return /** @type {YAMLSeq} */ (map.get(key));
    }

    toString() {
        return this.document.toString({ lineWidth: 0 });
    }
}
