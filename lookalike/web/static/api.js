// The server's API.

export async function call(path, options) {
  let response;
  try {
    response = await fetch(`/api/${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server does not answer. Check the network, and that 'lookalike serve' is still running.");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `Error ${response.status}.` }));
  const message = Array.isArray(detail) ? `${detail[0].loc[1]}: ${detail[0].msg}` : detail;
  throw Object.assign(new Error(message), { status: response.status });
}

function filled(target, values) {
  for (const [name, value] of Object.entries(values)) {
    for (const each of [value].flat()) if (each != null && each !== "") target.append(name, each);
  }
  return target;
}

export const parameters = (values) => filled(new URLSearchParams(), values);

export const read = (path, values = {}, signal = undefined) => call(`${path}?${parameters(values)}`, { signal });

export const get = async (...request) => (await read(...request)).json();

export const send = (path, values = {}, signal = undefined) =>
  call(path, { method: "POST", body: filled(new FormData(), values), signal });

export const post = async (...request) => (await send(...request)).json();

// With several indexes, an id means an image only together with its shard.
export const reference = ({ id, shard }) => (shard ? `${id}@${shard}` : String(id));

export const thumbnail = (image, side = 400, box = null) =>
  `/api/images/${encodeURIComponent(reference(image))}/thumbnail?${parameters({ side, time: image.time, page: image.page, box: box?.join(",") })}`;

export async function save(response, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
