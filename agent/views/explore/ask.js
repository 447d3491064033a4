// Questions to the program that serves the page.

/** Throws an Error whose message is for the user. */
export async function ask(what, fields = {}) {
  const reply = await fetch(`api/${what}`, { method: "POST", body: JSON.stringify(fields) }).catch(() => {
    throw new Error("“steadywatch explore” no longer answers. The settings below can still be downloaded");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}
