// A job's YAML beside its graph. The real tranchectl checks and previews it.
import { button, card, h, table, update, whenPaused } from "./dom.js";
import { field } from "./forms.js";
import { openDraft, saveDraft } from "./library.js";
import { addPart, editPart } from "./settings.js";
import { stageGraph, stepTree, title } from "./tree.js";

const FIRST = `description: Square the even numbers
steps:
  - name: squares
    pipeline:
      - generate: { rows: 100 }
      - filter: n % 2 = 0
      - derive:
          square: n * n
      - write-csv: squares.csv
`;
/** Status 2 with JSON is a job with problems, which is an answer too. */
const INSPECT = `file=$(mktemp --suffix=.yaml); trap 'rm -f "$file"' EXIT; cat >"$file"; verb=$1; shift
out=$(tranchectl --json "$verb" "$file" "$@") || [ -n "$out" ] && printf %s "$out"`;

/** It outlasts a visit to another view, and a reload. @type {import("./library.js").Draft} */
let draft = JSON.parse(sessionStorage.getItem("tranche-draft") ?? "null") ?? {
    text: FIRST,
    saved: FIRST,
    name: "",
    path: "",
};

/** @param {string} problem "FILE:LINE: TEXT" */
function parseProblem(problem) {
    const [, line = "0", text = problem] = /^.*?\.yaml:(\d+): (.*)/s.exec(problem) ?? [];
    return { line: Number(line), text };
}

/** @param {Stage[]} stages */
function columnList(stages) {
    const columns = stages.flatMap(stage => [
        ...stage.columns,
        ...(stage.more_columns ? ["(others are not known yet)"] : []),
    ]);
    return h(
        "ul.columns",
        {},
        (columns.length > 0 ? [...new Set(columns)] : ["none"]).map(column => h("li", {}, column)),
    );
}

/** @param {Place} place @returns {View} */
export function design(place) {
    const { queue, user, act } = place;
    const text = h("textarea", {
        "aria-label": "The job as YAML",
        spellcheck: "false",
        wrap: "off",
        value: draft.text,
    });
    const [heading, tools, gutter, problems, graph, panel, rows] = [
        "span",
        "div.tools",
        "div.gutter",
        "ul.problems",
        "div.graph",
        "div",
        "div",
    ].map(tag => h(tag));
    const params = field({ name: "parameters", map: true, description: "Values to check and preview with" });
    const folder = field({ name: "directory", default: user.home, description: "Where relative paths start" });
    /** @type {Step[]} */
    let steps = [];
    let chosen = { step: -1, stage: -1 },
        drawn = "";
    /** @type {import("./settings.js").Editor} */
    const editor = { read: () => text.value, write: changed => take({ ...draft, text: changed }), schema: null };

    /** @param {string} verb @param {string[]} words */
    async function inspect(verb, ...words) {
        const given = Object.entries(params.read() ?? {}).map(pair => pair.join("="));
        const options = { err: "message", directory: folder.read() ?? user.home };
        return JSON.parse(
            await cockpit.spawn(["sh", "-c", INSPECT, "sh", verb, ...words, ...given], options).input(text.value),
        );
    }

    const check = whenPaused(
        async () => ({ of: text.value, ...(await inspect("graph")) }),
        (answer, error) => {
            const found = (answer?.problems ?? [error]).map(parseProblem);
            if (answer && (answer.steps.length > 0 || found.length === 0)) [steps, drawn] = [answer.steps, answer.of];
            showProblems(found);
            showGraph();
        },
    );

    /** @param {typeof draft} changed */
    function take(changed) {
        draft = changed;
        sessionStorage.setItem("tranche-draft", JSON.stringify(draft));
        if (text.value !== draft.text) text.value = draft.text;
        const unsaved = draft.text !== draft.saved;
        update(heading, draft.name || draft.path || "New job", unsaved && h("small", {}, " not saved"));
        update(
            tools,
            button("Open", () => act(() => openDraft(place, draft, take))),
            button("Save", () => saveDraft(place, draft, take), "primary"),
            draft.name && !unsaved && button("Start", () => (location.hash = queue.link("start", draft.name))),
        );
        update(rows);
        graph.inert = panel.inert = drawn !== text.value;
        check();
    }

    /** @param {number} line */
    function goTo(line) {
        const lines = text.value.split("\n"),
            from = lines.slice(0, line - 1).join("\n").length + Number(line > 1);
        text.focus();
        text.setSelectionRange(from, from + (lines[line - 1]?.length ?? 0));
        text.scrollTop = (gutter.children[line - 1]?.offsetTop ?? 0) - text.clientHeight / 2;
    }

    /** @param {{line: number, text: string}[]} found */
    function showProblems(found) {
        update(
            gutter,
            text.value.split("\n").map((/** @type {string} */ _, /** @type {number} */ index) => {
                const own = found.find(problem => problem.line === index + 1);
                return h(own ? "div.wrong" : "div", { title: own?.text }, index + 1);
            }),
        );
        gutter.scrollTop = text.scrollTop;
        update(
            problems,
            found.length === 0
                ? h("li.fine", {}, "No problems.")
                : found.map(({ line, text }) =>
                      h("li", {}, line > 0 && button(`Line ${line}`, () => goTo(line), "link"), ` ${text}`),
                  ),
        );
    }

    /** @param {Step | Stage} part */
    function spotOf(part) {
        const alike = steps
            .flatMap(step => [step, ...(step.stages ?? [])])
            .filter(other => other.line === part.line && other.kind === part.kind);
        return { line: part.line ?? 0, kind: part.kind, rank: alike.indexOf(part) };
    }

    /** @param {Step} step @param {Stage} stage */
    async function preview(step, stage) {
        const number =
            (step.stages ?? [])
                .filter(other => other.viewport < 0)
                .sort((a, b) => a.line - b.line)
                .indexOf(stage) + 1;
        const answer = await inspect("preview", `--step=${step.name}`, `--stage=${number}`, "--rows=20");
        update(
            rows,
            table(
                answer.columns.map((/** @type {any} */ column) => column.name),
                answer.rows.map((/** @type {(string | null)[]} */ row, /** @type {number} */ index) => [
                    index,
                    ...row.map(cell => cell ?? h("i.muted", {}, "null")),
                ]),
                "No rows come out.",
            ),
            answer.rejected.map((/** @type {string} */ reason) => h("p.problem", {}, `Rejected: ${reason}`)),
        );
        rows.scrollIntoView({ block: "nearest" });
    }

    function showPanel() {
        const step = steps[chosen.step],
            stages = step?.stages ?? [],
            stage = stages[chosen.stage],
            part = stage ?? step;
        if (!part?.line)
            return update(panel, h("p.muted", {}, "Choose a step or a stage for its settings, columns and rows."));
        const noun = stage ? "stage" : "step";
        update(
            panel,
            h(
                "div.bar",
                {},
                h("h3.face", {}, title(part)),
                h(
                    "div.tools",
                    {},
                    button("Settings", () => act(async () => editPart(editor, noun, spotOf(part)))),
                    button(`Add a ${noun} after it`, () => addPart(editor, noun, { after: spotOf(part) })),
                    stage?.viewport < 0 && button("Preview", () => act(() => preview(step, stage))),
                ),
            ),
            stage &&
                h(
                    "div.halves",
                    {},
                    h("div", {}, h("b", {}, "Columns in"), columnList(stage.wires.map(wire => stages[wire.from]))),
                    h("div", {}, h("b", {}, "Columns out"), columnList([stage])),
                ),
        );
    }

    function showGraph() {
        /** @param {Step | Stage} part @param {number} step @param {number} stage */
        const face = (part, step, stage) =>
            !part.line
                ? h("div.face", {}, title(part))
                : h(
                      "button.face",
                      {
                          type: "button",
                          "aria-pressed": String(chosen.step === step && chosen.stage === stage),
                          onclick: () => {
                              chosen = { step, stage };
                              update(rows);
                              showGraph();
                          },
                      },
                      title(part),
                  );
        update(
            graph,
            stepTree(steps, step => [
                face(step, steps.indexOf(step), -1),
                step.stages?.length
                    ? stageGraph(step.stages, stage => face(stage, steps.indexOf(step), stage.number))
                    : null,
            ]),
        );
        graph.inert = panel.inert = drawn !== text.value;
        showPanel();
    }

    text.oninput = () => take({ ...draft, text: text.value });
    text.onscroll = () => (gutter.scrollTop = text.scrollTop);
    take(draft);
    const element = card(
        heading,
        tools,
        h(
            "div.halves",
            {},
            h(
                "div",
                {},
                h("div.editor", {}, gutter, text),
                problems,
                h(
                    "details",
                    { oninput: check },
                    h("summary", {}, "Parameters and directory"),
                    params.element,
                    folder.element,
                ),
            ),
            h(
                "div",
                {},
                graph,
                h(
                    "p",
                    {},
                    button("Add a step", () => addPart(editor, "step", {})),
                ),
                panel,
            ),
        ),
        rows,
    );
    const refresh = async () => {
        editor.schema ??= JSON.parse(await cockpit.spawn(["tranchectl", "schema"], { err: "message" }).input(""));
    };
    return { element, refresh };
}
