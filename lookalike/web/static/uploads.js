// Files that the user has dropped. The browser stores the latest, so that a reload finds them.

import { post } from "./api.js";

const MOST_STORED = 20;
const STORED_MS = 24 * 3600 * 1000;
const MOST_BYTES = 50e6;

const files = new Map(); // by the key in the address, which begins with the time
const onServer = new Map();

const done = (request) => new Promise((resolve, reject) =>
  Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

async function shelf() {
  const opening = indexedDB.open("lookalike");
  opening.onupgradeneeded = () => opening.result.createObjectStore("uploads");
  return (await done(opening)).transaction("uploads", "readwrite").objectStore("uploads");
}

async function tidy() {
  const store = await shelf();
  const keys = (await done(store.getAllKeys())).reverse();
  for (const [n, key] of keys.entries()) {
    if (n >= MOST_STORED || Date.now() - parseInt(key, 10) > STORED_MS) store.delete(key);
  }
}

// A private window may refuse to store it. Then a reload says that the file is gone.
async function storeCopy(key, file) {
  const copy = new File([await file.arrayBuffer()], file.name);
  await done((await shelf()).put(copy, key));
  await tidy();
}

export function addUpload(file) {
  const key = `${Date.now()}-${Math.random().toString(36).slice(2, 8)}`;
  files.set(key, file);
  if (file.size < MOST_BYTES) storeCopy(key, file).catch(() => {});
  return key;
}

export async function uploadedFile(key) {
  const file = files.get(key) ?? await shelf().then((store) => done(store.get(key))).catch(() => null);
  if (!file) throw new Error("This search was for a dropped file that this browser does not have. Drop it again, or press Clear.");
  files.set(key, file);
  return file;
}

async function sendUpload(key) {
  const file = await uploadedFile(key);
  if (file.size >= MOST_BYTES) throw new Error(`${file.name} is larger than 50 MB. Scale it down, or use the command line.`);
  return (await post("uploads", { image: file })).upload;
}

// Calls `use` with the server's name for the upload, if there is one. The server may forget it.
export async function withUpload(key, use, mayRetry = true) {
  if (!key) return use(null);
  if (!onServer.has(key)) onServer.set(key, sendUpload(key));
  const sending = onServer.get(key);
  const forget = () => onServer.get(key) === sending && onServer.delete(key);
  sending.catch(forget);
  try {
    return await use(await sending);
  } catch (error) {
    if (error.status !== 410 || !mayRetry) throw error;
    forget();
    return withUpload(key, use, false);
  }
}

tidy().catch(() => {});
