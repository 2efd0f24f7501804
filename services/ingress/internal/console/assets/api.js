// Calls to the REST API, with the browser's cookie as the credential.

/** Who is signed in. The name is empty if nobody is. */
export const me = { name: "", scopes: [], oidc: false };

export const may = (scope) => me.scopes.includes(scope) || me.scopes.includes("admin");

export async function request(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The mesh cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && me.name) location.reload();
  const text = await response.text();
  const answer = text.startsWith("{") ? JSON.parse(text) : { message: text.startsWith("<") ? `HTTP ${response.status}` : text };
  throw new Error(answer.message ?? answer.error.message);
}

const withQuery = (path, query = {}) => `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;

export const get = async (path, query, signal) => (await request(withQuery(path, query), { signal })).json();

export const post = async (path, body, query) => (await request(withQuery(path, query), { method: "POST", body: body && JSON.stringify(body) })).json();

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Yields a session's events after a sequence, until the stream ends. */
export async function* watch(path, query, signal) {
  const reader = (await request(withQuery(`${path}/watch`, query), { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const { result } = JSON.parse(line);
      if (result) yield result.event;
    }
  }
}
