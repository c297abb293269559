// Opening and saving a definition: in the queue's repository, or as a file.
import { button, dialog, h, table, update } from "./dom.js";
import { time } from "./format.js";
import { field, picker } from "./forms.js";

const FILE_BYTES_MAX = 1 << 20;

/** @typedef {{text: string, saved: string, name: string, path: string}} Draft `saved` is the text when last stored */

/** @param {Place} place @param {unknown} typed */
const wholePath = ({ user }, typed) =>
    String(typed).startsWith("/") ? String(typed) : `${user.home}/${String(typed).replace(/^~\//, "")}`;

/** @param {Place} place @param {Draft} draft @param {(draft: Draft) => void} take */
export async function openDraft(place, draft, take) {
    const { queue, act } = place,
        list = h("div");
    const path = field({ name: "file", description: "Or a job file on this machine" }, draft.path);

    /** @param {string} name @param {number} version */
    async function openSaved(name, version) {
        const [text] = await queue.call("ExportJob", "su", name, version);
        take({ text, saved: text, name, path: "" });
        shown.close();
    }

    /** @param {string} [only] a job, to list its versions */
    async function show(only) {
        const [rows] = await (only ? queue.call("ListJobVersions", "s", only) : queue.call("ListSavedJobs"));
        const remove = (/** @type {string} */ name) =>
            dialog(`Remove ${name}`, h("p", {}, "All its versions go."), "Remove", () =>
                queue.call("RemoveJob", "s", name).then(() => show()),
            );
        update(
            list,
            table(
                ["Job", "Version", "Saved", "Comment", ""],
                (only ? rows.reverse() : rows).map((/** @type {any[]} */ [name, version, saved, comment]) => [
                    `${name} ${version}`,
                    button(name, () => act(() => openSaved(name, version)), "link"),
                    version,
                    time(saved),
                    comment,
                    !only &&
                        h(
                            "div.tools",
                            {},
                            button("History", () => act(() => show(name)), "link"),
                            button("Remove", () => remove(name), "link"),
                        ),
                ]),
                "You have saved no job in this queue.",
            ),
        );
    }

    await show();
    const warning =
        draft.text !== draft.saved && h("p.alert.warn", {}, "Opening another job drops your unsaved changes.");
    const shown = dialog("Open a job", [warning, list, path.element], "Open the file", async () => {
        const whole = wholePath(place, path.read() ?? ""),
            text = await cockpit.file(whole, { max_read_size: FILE_BYTES_MAX }).read();
        if (text === null) throw new Error(`There is no file ${whole}.`);
        take({ text, saved: text, name: "", path: whole });
    });
}

/** @param {Place} place @param {Draft} draft @param {(draft: Draft) => void} take */
export function saveDraft(place, draft, take) {
    const { queue, act } = place,
        { text } = draft;
    const where = picker(
        "where",
        [
            ["queue", `In the queue ${queue.name}, to start by name`],
            ["file", "In a file"],
        ],
        draft.path ? "file" : "queue",
    );
    const name = field({ name: "name", required: true }, draft.name),
        comment = field({ name: "comment" });
    const path = field({ name: "file", required: true, description: "Its name ends in .yaml" }, draft.path);
    const choose = () => {
        name.element.hidden = comment.element.hidden = where.input.value === "file";
        path.element.hidden = where.input.value !== "file";
    };
    let warned = "";

    async function toFile() {
        const whole = wholePath(place, path.read() ?? ""),
            file = cockpit.file(whole);
        if (!/\.ya?ml$/i.test(whole)) throw new Error("A job file's name ends in .yaml.");
        const there = await file.read();
        if (there !== null && !(whole === draft.path && there === draft.saved) && warned !== whole) {
            warned = whole;
            throw new Error(`${whole} holds something else. Save again to replace it.`);
        }
        await file.replace(text);
        take({ text, saved: text, name: "", path: whole });
        return `Saved ${whole}.`;
    }

    async function toQueue() {
        const own = String(name.read() ?? ""),
            [version] = await queue.call("SaveJob", "sss", own, text, comment.read() ?? "");
        take({ text, saved: text, name: own, path: "" });
        return `Saved version ${version} of ${own}.`;
    }

    where.input.onchange = choose;
    choose();
    dialog("Save the job", [where.element, name.element, comment.element, path.element], "Save", async () => {
        const said = await (where.input.value === "file" ? toFile() : toQueue());
        act(async () => said);
    });
}
