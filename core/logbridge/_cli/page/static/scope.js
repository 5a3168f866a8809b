// Whether a fix is also for the logs that are written alike.

import { checkbox, plural } from "./dom.js";

export const forAlike = (count) => count > 0 && checkbox(`Also for the ${plural(count, "other log")} like this one`, false);
export const isTicked = (box) => Boolean(box && box.querySelector("input")?.checked);
