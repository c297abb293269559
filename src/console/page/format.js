// Statuses, times and numbers as people read them.
import { h } from "./dom.js";

export const FINAL = [
    "finished",
    "finished-with-warnings",
    "functional-error",
    "technical-error",
    "aborted",
    "interrupted",
];
export const OPEN = ["waiting", "held", "running", "awaiting-approval"];

/** @param {string} status */
export const badge = status => h("span.badge", { "data-status": status }, status.replaceAll("-", " "));

/** @param {number | string} number */
export const count = number => Number(number).toLocaleString();

/** @param {number} usec */
export function time(usec) {
    const date = new Date(usec / 1000),
        today = date.toDateString() === new Date().toDateString();
    return usec ? date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" }) : "";
}

/** @param {number} usec */
export function span(usec) {
    const seconds = Math.max(usec, 0) / 1e6;
    if (seconds < 60) return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
    const [unit, name, smaller, smallerName] =
        seconds < 3600 ? [60, "min", 1, "s"] : seconds < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
    return `${Math.floor(seconds / unit)} ${name} ${Math.floor((seconds % unit) / smaller)} ${smallerName}`;
}

/** @param {number} started @param {number} ended 0 while it goes on */
export const duration = (started, ended) => (started ? span((ended || Date.now() * 1000) - started) : "");

/** @param {Record<string, unknown>} values */
export const pairs = values => Object.entries(values).map(([key, value]) => h("div.mono", {}, `${key}=${value}`));
