// Signing in and out. The token is in localStorage, which no other site or port can read, and is never a cookie.

import { call, get, here, path, post } from "./api.js";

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
export async function enter() {
  const { spaces } = await get("/v1/spaces");
  const space = spaces.find(({ id }) => id === localStorage.space) ?? spaces[0];
  Object.assign(here, await get(path`/v1/env?space=${space.id}`));
  return spaces;
}

export async function signOut() {
  await call("DELETE", "/v1/console/session");
  dispatchEvent(new Event("signedout"));
}
