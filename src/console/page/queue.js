// A queue, through its public D-Bus interface and as the user who is logged in.

const PREFIX = "io.tranche.Queue1.";
const PATH = "/io/tranche/Queue1";
const AWAY = /DBus\.Error\.(ServiceUnknown|NoReply|NameHasNoOwner|Disconnected|Spawn)|systemd1/;

/** Takes the types off variants. Bytes that are not UTF-8 are only ever shown. @param {any} value @returns {any} */
function plain(value) {
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(plain);
    if (typeof value.t !== "string")
        return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, plain(inner)]));
    const text = (/** @type {string} */ bytes) =>
        new TextDecoder().decode(new Uint8Array(cockpit.base64_decode(bytes)));
    return value.t === "ay" ? text(value.v) : value.t === "aay" ? value.v.map(text) : plain(value.v);
}

/** @param {Values} values as "a{sv}" */
export function typed(values) {
    return Object.fromEntries(Object.entries(values).map(([key, v]) => [key, { t: Array.isArray(v) ? "as" : "s", v }]));
}

export class Queue {
    /** @param {string} name @param {boolean} own whether it is on the user's bus */
    constructor(name, own) {
        this.name = name;
        this.own = own;
        this.id = own ? `~${name}` : name;
        this.label = own ? `${name} (your own)` : name;
        this.flags = [...(own ? ["--user"] : []), "--queue", name];
        this.onchange = () => {};
        /** @type {Map<boolean, CockpitClient>} */
        this.clients = new Map();
    }

    /** @param {boolean} admin with the administrative access that Cockpit has been given, if any */
    client(admin) {
        const known = this.clients.get(admin);
        if (known) return known;
        const client = cockpit.dbus(PREFIX + this.name, {
            bus: this.own ? "session" : "system",
            superuser: admin && !this.own ? "try" : undefined,
        });
        client.addEventListener("close", () => this.clients.get(admin) === client && this.clients.delete(admin));
        client.subscribe({ path: PATH }, () => this.onchange());
        this.clients.set(admin, client);
        return client;
    }

    /** @param {string} path @param {string} iface @param {string} method @param {string} type @param {unknown[]} args */
    async send(path, iface, method, type, args, admin = false) {
        const client = this.client(admin);
        try {
            return plain(await client.call(PATH + path, iface, method, args, { type }));
        } catch (/** @type {any} */ error) {
            if (error.name === "org.freedesktop.DBus.Error.UnknownObject")
                throw new Error("That is not in the queue, or no longer.");
            if (!error.problem && !AWAY.test(error.name)) throw error;
            client.close();
            const unit = `${this.own ? "--user " : ""}status tranche@${this.name}`;
            throw new Error(
                `The queue ${this.name} does not answer, and may be restarting. This page keeps trying. ` +
                    `If it stays away, see: systemctl ${unit}`,
            );
        }
    }

    /** @param {string} method @param {unknown[]} args @returns {Promise<any[]>} */
    call(method, type = "", ...args) {
        return this.send("", "io.tranche.Queue1", method, type, args, method === "Pause" || method === "Resume");
    }

    /** @param {number} id @param {string} method @param {unknown[]} args @returns {Promise<any[]>} */
    batch(id, method, type = "", ...args) {
        return this.send(`/batch/${id}`, "io.tranche.Batch1", method, type, args);
    }

    /** @param {number} id @param {string} method @param {unknown[]} args @returns {Promise<any[]>} */
    trigger(id, method, type = "", ...args) {
        return this.send(`/trigger/${id}`, "io.tranche.Trigger1", method, type, args);
    }

    /**
     * Newest first. A rare filter gives empty pages, so this asks a few times, and `next` says where it got to.
     * @param {Values} filter @param {number} limit
     */
    async batches(filter, limit, after = 0) {
        const rows = [],
            wanted = typed({ ...filter, "newest-first": "true" });
        let next = after,
            pages = 0;
        do {
            const page = await this.call("ListBatches", "a{sv}tu", wanted, next, limit - rows.length);
            for (const [id, job, owner, status, priority, submitted, started, ended, reason, summary] of page[0])
                rows.push({ id, job, owner, status, priority, submitted, started, ended, reason, summary });
            next = page[1];
        } while (next && rows.length < limit && ++pages < 20);
        return { rows, next };
    }

    /** What can be submitted by name. @returns {Promise<Map<string, {label: string, params: () => Promise<Param[]>}>>} */
    async jobs() {
        const [[installed], [saved]] = await Promise.all([this.call("ListJobs"), this.call("ListSavedJobs")]);
        const jobs = new Map();
        for (const [name, , description, path] of installed) {
            const params = async () =>
                (
                    await this.send(path.slice(PATH.length), "org.freedesktop.DBus.Properties", "Get", "ss", [
                        "io.tranche.Job1",
                        "Parameters",
                    ])
                )[0];
            jobs.set(name, { label: description ? `${name}: ${description}` : name, params });
        }
        for (const [name, version] of saved) {
            const params = async () => (await this.call("ExportJob", "su", name, 0))[1];
            jobs.set(name, { label: `${name}: saved by you, version ${version}`, params });
        }
        return jobs;
    }

    /** An address within the page. @param {(string | number)[]} path */
    link(...path) {
        return `#/${path.map(encodeURIComponent).join("/")}?queue=${encodeURIComponent(this.id)}`;
    }
}

/** The running queues of the system, and the user's own. */
export async function findQueues() {
    const found = [];
    for (const own of [false, true]) {
        const bus = cockpit.dbus("org.freedesktop.DBus", { bus: own ? "session" : "system" });
        // Without dbus-user-session there is no bus of one's own.
        const [names] = await bus
            .call("/org/freedesktop/DBus", "org.freedesktop.DBus", "ListNames", [], { type: "" })
            .catch(() => [[]]);
        bus.close();
        for (const name of names.sort())
            if (name.startsWith(PREFIX)) found.push(new Queue(name.slice(PREFIX.length), own));
    }
    return found;
}
