// The device's HTTP API, called with the session's token.

import { parse } from "./json.js";

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The ids of the space on show: space, anchor, chat and peer. */
export const currentSpace = {};

export class Refusal extends Error {
  constructor({ code, message, details }) {
    super(message);
    Object.assign(this, { code, fields: details?.fields ?? {} });
  }
}

/** A path that starts with `S/` is in the space on show. */
export async function request(method, path, body, signal) {
  const headers = localStorage.token ? { Authorization: `Bearer ${localStorage.token}` } : {};
  const url = path.replace(/^S\//, `/v1/spaces/${currentSpace.space}/`);
  const reply = await fetch(url, { method, headers, signal, cache: "no-store", body: JSON.stringify(body) }).catch(throwUnreachable);
  if (reply.ok) return reply;
  const refusal = new Refusal(parse(await reply.text().catch(throwUnreachable)).error);
  if (["auth.invalid", "auth.required"].includes(refusal.code)) dispatchEvent(new Event("signedout"));
  throw refusal;
}

export async function call(method, path, body, read = parse) {
  const text = await (await request(method, path, body)).text().catch(throwUnreachable);
  return text ? read(text) : null;
}

export const get = (path) => call("GET", path);

export const post = (path, body) => call("POST", path, body);

/** A path or link whose values each stay one segment. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function query(dataset, options, place = currentSpace) {
  const objectId = dataset === "chat_messages" ? place.chat : place.anchor;
  return (await post(`/v1/spaces/${place.space}/query`, { objectId, dataset, ...options })).records;
}

export async function byId(dataset, ids, place = currentSpace) {
  const wanted = [...new Set(ids.filter((id) => typeof id === "string"))];
  const records = wanted.length ? await query(dataset, { filter: { id: { $in: wanted } } }, place) : [];
  return new Map(records.map((record) => [record.id, record]));
}

/** The devices' listing, with `name` for an owner or a device's id. */
export async function loadDevices() {
  const listing = await get("/v1/devices");
  const names = new Map(listing.devices.map((device) => [device.peerId, device.name]));
  return { ...listing, name: (id) => names.get(id) ?? (typeof id === "string" ? id.slice(0, 24) : "") };
}

function throwUnreachable() {
  throw new Refusal({ code: "device.lost", message: "The device did not answer. Check that `tickwell serve` is running." });
}

/** Spend the code in the address, if there is one. Gives the reason if it did not work. */
export async function redeemLink() {
  const code = /^#code=(.*)/.exec(location.hash)?.[1];
  if (code === undefined) return null;
  history.replaceState(null, "", "/#/");
  try {
    localStorage.token = (await post("/v1/console/sessions", { code })).token;
    return null;
  } catch (refusal) {
    return refusal.message;
  }
}

/** Learn the ids of the chosen space, and give all the spaces. */
export async function selectSpace() {
  const { spaces } = await get("/v1/spaces");
  const space = spaces.find(({ id }) => id === localStorage.space) ?? spaces[0];
  Object.assign(currentSpace, await get(path`/v1/env?space=${space.id}`));
  return spaces;
}

export async function signOut() {
  await call("DELETE", "/v1/console/session");
  dispatchEvent(new Event("signedout"));
}
