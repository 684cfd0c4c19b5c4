// JSON in which a number keeps its digits. JavaScript would round a 64-bit id, and turn 1.0 into 1.

const rawNumberReviver = (isLossy) => (_, value, { source } = {}) =>
  typeof value === "number" && source && isLossy(value, source) ? JSON.rawJSON(source) : value;

const largeIntegers = rawNumberReviver((value, source) => /^-?\d+$/.test(source) && !Number.isSafeInteger(value));
const everyNumber = rawNumberReviver((value, source) => String(value) !== source);

/** For a reply, whose times and counts must stay numbers. */
export const parse = (text) => JSON.parse(text, /\d{16}/.test(text) ? largeIntegers : undefined);

/** For what a person typed or will edit, which is only sent on. */
export const parseExactly = (text) => JSON.parse(text, everyNumber);

/** A value from `parseExactly`, to reckon with. */
export const unwrapNumber = (value) => (JSON.isRawJSON(value) ? Number(value.rawJSON) : value);

export const pretty = (value) => JSON.stringify(value, null, 2);

export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const isEmpty = (value) => value == null || (isObject(value) && !Object.keys(value).length);

/** A faulty record may hold anything where text belongs. */
export const asText = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
