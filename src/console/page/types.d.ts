// What the page uses of Cockpit's script, and the shapes that its modules share.

interface CockpitClient extends EventTarget {
    call(path: string, iface: string, method: string, args: unknown[], options?: { type: string }): Promise<any[]>;
    subscribe(match: object, handler: () => void): unknown;
    close(): void;
}

interface CockpitChannel extends EventTarget {
    close(): void;
}

declare const cockpit: EventTarget & {
    dbus(name: string, options: object): CockpitClient;
    channel(options: object): CockpitChannel;
    spawn(argv: string[], options: object): { input(text: string): Promise<string> };
    file(path: string, options?: object): { read(): Promise<string | null>; replace(text: string): Promise<unknown> };
    user(): Promise<{ name: string; home: string }>;
    location: { path: string[]; options: Record<string, string>; go(path: string[], options?: object): void };
    hidden: boolean;
    base64_decode(text: string): number[];
};

/** A declared parameter or setting. */
interface Param {
    name: string;
    description?: string;
    type?: string;
    required?: boolean;
    default?: string;
    choices?: string[];
    list?: boolean;
    map?: boolean;
    long?: boolean;
}

type Value = string | string[] | Record<string, string>;
type Values = Record<string, Value>;

/** What a view is given. `args` are the words of its address. */
interface Place {
    queue: import("./queue.js").Queue;
    queues: import("./queue.js").Queue[];
    args: string[];
    options: Record<string, string>;
    user: { name: string; home: string };
    left: AbortSignal;
    /** Runs what a person asked for, shows its error or its text, and refreshes. */
    act(action: () => Promise<unknown>): Promise<void>;
}

interface View {
    element: HTMLElement;
    /** Called at once, after each change in the queue, and every few seconds. */
    refresh(): Promise<void>;
}

interface Stage {
    name: string;
    kind: string;
    line: number;
    number: number;
    viewport: number;
    columns: string[];
    more_columns: boolean;
    wires: { from: number; port: string; input: string }[];
}

/** A step of a batch, or of "tranchectl --json graph". */
interface Step {
    name: string;
    kind: string;
    depth: number;
    line?: number;
    stages?: Stage[];
    [more: string]: any;
}
