// The server's API.

export async function call(path, options) {
  let response;
  try {
    response = await fetch(`/api/${path}`, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The server does not answer. Check that 'lookalike serve' is still running.");
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `Error ${response.status}.` }));
  throw new Error(Array.isArray(detail) ? `${detail[0].loc[1]}: ${detail[0].msg}` : detail);
}

function filled(target, values) {
  for (const [name, value] of Object.entries(values)) {
    for (const each of [value].flat()) if (each != null && each !== "") target.append(name, each);
  }
  return target;
}

export const parameters = (values) => filled(new URLSearchParams(), values);

export const get = async (path, values = {}, signal = undefined) =>
  (await call(`${path}?${parameters(values)}`, { signal })).json();

export const send = (path, values = {}, signal = undefined) =>
  call(path, { method: "POST", body: filled(new FormData(), values), signal });

export const post = async (...request) => (await send(...request)).json();

// With several indexes, an id means an image only together with its shard.
export const reference = ({ id, shard }) => (shard ? `${id}@${shard}` : String(id));

export const thumbnail = (image, side = 400) =>
  `/api/images/${reference(image)}/thumbnail?${parameters({ side, time: image.time, page: image.page })}`;
