// Parses JSON without changing its numbers. JavaScript would round a 64-bit id, and turn 1.0 into 1.

const rawNumberReviver = (isLossy) => (_, value, { source } = {}) =>
  typeof value === "number" && source && isLossy(value, source) ? JSON.rawJSON(source) : value;

const largeIntegers = rawNumberReviver((value, source) => /^-?\d+$/.test(source) && !Number.isSafeInteger(value));
const everyNumber = rawNumberReviver((value, source) => String(value) !== source);

/** Parses a reply. Only integers too large for a Number stay raw, so times and counts are ordinary numbers. */
export const parse = (text) => JSON.parse(text, /\d{16}/.test(text) ? largeIntegers : undefined);

/** Parses JSON that will be edited and sent back. Every number keeps its exact spelling. */
export const parseExactly = (text) => JSON.parse(text, everyNumber);

/** Turns a raw number from `parseExactly` into a Number. Returns any other value as it is. */
export const unwrapNumber = (value) => (JSON.isRawJSON(value) ? Number(value.rawJSON) : value);

export const pretty = (value) => JSON.stringify(value, null, 2);

export const same = (one, other) => JSON.stringify(one ?? null) === JSON.stringify(other ?? null);

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

export const isEmpty = (value) => value == null || (isObject(value) && !Object.keys(value).length);

/** Returns any value as a string, since an invalid record may hold another type where text belongs. */
export const asText = (value) => (typeof value === "string" ? value : value == null ? "" : JSON.stringify(value));
