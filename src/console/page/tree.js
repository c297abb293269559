// Steps as nested boxes, and a pipeline's stages as a graph.
import { h } from "./dom.js";

const SIDE_BY_SIDE = ["parallel", "choose"];
const WIDTH = 150,
    HEIGHT = 46,
    GAP_X = 20,
    GAP_Y = 26;

/** A step with no name of its own is called KIND#NUMBER. @param {{name: string, kind: string}} part */
export function title({ name, kind }) {
    return name.includes("#") || name === kind ? [h("b", {}, kind)] : [h("b", {}, name), h("small", {}, kind)];
}

/**
 * @param {Step[]} steps in order, with their depths
 * @param {(step: Step) => import("./dom.js").Child} face
 */
export function stepTree(steps, face) {
    const top = h("ol.steps"),
        lists = [top],
        least = Math.min(...steps.map(step => step.depth));
    for (const step of steps) {
        const depth = Math.min(step.depth - least, lists.length - 1);
        const inner = h(SIDE_BY_SIDE.includes(step.kind) ? "ol.steps.beside" : "ol.steps");
        lists[depth].append(h("li", {}, h("div.step", { "data-status": step.status }, face(step), inner)));
        lists.splice(depth + 1, Infinity, inner);
    }
    return h("div.scroll", {}, top);
}

/** Each stage stands one row below the lowest that feeds it. @param {Stage[]} stages */
function layOut(stages) {
    /** @type {Map<Stage, {x: number, y: number}>} */
    const places = new Map();
    /** @type {number[]} */
    const taken = [];
    /** @param {Stage} stage */
    const sources = stage =>
        stage.viewport < 0
            ? stage.wires
            : [
                  {
                      from:
                          stages.findLast(other => other.viewport === stage.viewport && other.number < stage.number)
                              ?.number ?? stage.viewport,
                      port: "part",
                      input: "in",
                  },
              ];
    /** @param {Stage} stage @returns {{x: number, y: number}} */
    function place(stage) {
        const known = places.get(stage);
        if (known) return known;
        const above = sources(stage).map(wire => place(stages[wire.from]));
        const y = Math.max(-1, ...above.map(one => one.y)) + 1,
            x = Math.max(taken[y] ?? 0, above[0]?.x ?? 0);
        taken[y] = x + 1;
        places.set(stage, { x, y });
        return { x, y };
    }
    return stages.map(stage => {
        const { x, y } = place(stage);
        return { stage, left: x * (WIDTH + GAP_X), top: y * (HEIGHT + GAP_Y), wires: sources(stage) };
    });
}

/** @param {Stage[]} stages @param {(stage: Stage) => HTMLElement} face */
export function stageGraph(stages, face) {
    const boxes = layOut(stages);
    const width = Math.max(...boxes.map(box => box.left)) + WIDTH,
        height = Math.max(...boxes.map(box => box.top)) + HEIGHT;
    const wires = boxes.flatMap(box =>
        box.wires.map(({ from, port, input }) => {
            const [x1, y1, x2, y2] = [
                boxes[from].left + WIDTH / 2,
                boxes[from].top + HEIGHT,
                box.left + WIDTH / 2,
                box.top,
            ];
            const label = [port !== "out" && port, input !== "in" && input].filter(Boolean).join(" to ");
            return h(
                "g",
                { "data-port": port },
                h("path", { d: `M${x1} ${y1}C${x1} ${y2 - 8} ${x2} ${y2 - GAP_Y} ${x2} ${y2}m-4 -6l4 6l4 -6` }),
                h("text", { x: (x1 + x2) / 2 + 6, y: y2 - GAP_Y / 2 }, label),
            );
        }),
    );
    return h(
        "div.stages",
        { style: { width: `${width}px`, height: `${height}px` } },
        h("svg", { width, height, "aria-hidden": "true" }, wires),
        boxes.map(({ stage, left, top }) =>
            h(
                "div",
                {
                    style: { left: `${left}px`, top: `${top}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` },
                },
                face(stage),
            ),
        ),
    );
}
